// How native code shares Python's threads: the GIL, forks, and the end of the interpreter.
#pragma once

#include <cxxabi.h>
#include <fuselet/error.h>
#include <nanobind/nanobind.h>

#include <mutex>
#include <utility>

namespace fuselet::python {

/// Call once, at import.
void watch_interpreter();

/// Whether this is the thread that handles signals.
bool is_main_thread();

/// Whether the interpreter has ended. The process then waits for the threads in native code.
bool is_exiting();

[[noreturn]] void sleep_until_exit();

/// Runs `call`, which takes the GIL or may let go of it. While the interpreter ends, a daemon
/// thread that asks for the GIL is unwound, which aborts in C++ code. It sleeps here instead.
template <class Call>
auto surviving_exit(const Call& call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    sleep_until_exit();
  }
}

/// Lets other threads run Python meanwhile.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

/// Lets a handler of a signal, as that of Ctrl-C, end a run with its exception.
class Interruption {
 public:
  /// The run's stop condition.
  bool has_come();

  template <class Run>
  auto run_without_gil(const Run& run) {
    try {
      const WithoutGil released;
      return run();
    } catch (const Stopped&) {
      if (std::exchange(was_raised_, false)) throw nanobind::python_error();
      throw;
    }
  }

 private:
  bool was_raised_ = false;
};

/// Makes Python's threads take turns. A child of `fork` finds it free.
class Turns {
 public:
  /// Call it with the GIL held.
  std::unique_lock<std::mutex> take();

 private:
  std::mutex mutex_;
  unsigned forks_ = 0;
};

}  // namespace fuselet::python
