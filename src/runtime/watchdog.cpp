#include "runtime/watchdog.h"

namespace fuselet {

void Watchdog::start() {
  cancelled_.store(false, std::memory_order_relaxed);
  is_timed_ = timeout.count() > 0 || should_stop;
  if (is_timed_) began_ = asked_ = Clock::now();
}

void Watchdog::check_loop(Clock::time_point began) {
  check();
  if (loop_timeout.count() > 0 && Clock::now() - began > loop_timeout)
    throw Stop{"a loop took longer than its timeout"};
}

void Watchdog::look() {
  constexpr std::chrono::milliseconds between_questions{50};
  const Clock::time_point now = Clock::now();
  if (timeout.count() > 0 && now - began_ > timeout)
    throw Stop{"the run took longer than its timeout"};
  if (should_stop && now - asked_ > between_questions) {
    asked_ = now;
    if (should_stop()) cancel();
  }
  if (cancelled_) throw Stop{"the run was cancelled"};
}

}  // namespace fuselet
