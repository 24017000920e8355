// Stops a run between two steps or two turns of a loop, or while it is being planned.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include "base/forks.h"

namespace fuselet {

class Watchdog {
 public:
  using Clock = std::chrono::steady_clock;

  /// Not an `Error`, so that it passes those who add to an error's message.
  struct Stop {
    const char* reason;
  };

  /// Of a whole run, and of each loop. Zero for none.
  std::chrono::nanoseconds timeout{};
  std::chrono::nanoseconds loop_timeout{};
  /// Asked now and then, on the thread of the run, whether to stop it.
  std::function<bool()> should_stop;

  void start();
  /// From any thread.
  void cancel() { cancelled_ = true; }
  void check() {
    if (is_timed_ || cancelled_.load(std::memory_order_relaxed)) look();
  }
  void check_loop(Clock::time_point began);

 private:
  void look();

  std::atomic<bool> cancelled_ = false;
  bool is_timed_ = false;
  Clock::time_point began_;
  std::chrono::nanoseconds asked_{};
};

/// While it lives, this thread is planning. `fork` waits for that, as planning takes locks and
/// initialises statics, and `may_stop_planning` looks at the watchdog, if there is one.
class PlanningScope {
 public:
  explicit PlanningScope(Watchdog* watchdog);
  PlanningScope(const PlanningScope&) = delete;
  PlanningScope& operator=(const PlanningScope&) = delete;
  ~PlanningScope();

 private:
  friend void may_stop_planning();

  Watchdog* watchdog_;
  PlanningScope* outer_;
  std::shared_lock<std::shared_mutex> no_fork_ = delay_forks();
};

/// Throws `Watchdog::Stop` if the run that needs the plan should end. Call it with no lock held.
void may_stop_planning();

}  // namespace fuselet
