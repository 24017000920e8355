// Stops a run between two steps, or two turns of a loop.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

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

}  // namespace fuselet
