#include "base/watchdog.h"

#include <ctime>

#include <utility>
#include "base/float_mode.h"

namespace fuselet {
namespace {

/// Right to a few milliseconds, and several times quicker to read than `Clock`.
std::chrono::nanoseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

thread_local PlanningScope* planning = nullptr;

}  // namespace

void Watchdog::start() {
  cancelled_.store(false, std::memory_order_relaxed);
  is_timed_ = timeout.count() > 0 || should_stop;
  if (timeout.count() > 0) began_ = Clock::now();
  if (should_stop) asked_ = coarse_time();
}

void Watchdog::check_loop(Clock::time_point began) {
  check();
  if (loop_timeout.count() > 0 && Clock::now() - began > loop_timeout)
    throw Stop{"a loop took longer than its timeout"};
}

void Watchdog::look() {
  constexpr std::chrono::milliseconds between_questions{50};
  if (timeout.count() > 0 && Clock::now() - began_ > timeout)
    throw Stop{"the run took longer than its timeout"};
  if (should_stop && coarse_time() - asked_ > between_questions) {
    const FloatMode ordinary(false);
    asked_ = coarse_time();
    if (should_stop()) cancel();
  }
  if (cancelled_) throw Stop{"the run was cancelled"};
}

PlanningScope::PlanningScope(Watchdog* watchdog)
    : watchdog_(watchdog), outer_(std::exchange(planning, this)) {}

PlanningScope::~PlanningScope() { planning = outer_; }

void may_stop_planning() {
  if (planning == nullptr || planning->watchdog_ == nullptr) return;
  // The stop condition may wait for a thread that is about to fork, as Python's does for the GIL.
  planning->no_fork_.unlock();
  planning->watchdog_->check();
  planning->no_fork_.lock();
}

}  // namespace fuselet
