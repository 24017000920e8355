#include "threads.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <thread>
#include <utility>

namespace fuselet::python {
namespace {

namespace nb = nanobind;

unsigned long main_thread = 0;
unsigned forks = 0;
std::atomic<bool> exiting = false;
std::atomic<int> threads_in_native_code = 0;

/// The destructors of statics come next, and would pull tables and drivers from under a daemon
/// thread.
void wait_for_native_code() {
  exiting = true;
  while (threads_in_native_code > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

void watch_interpreter() {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  Py_AtExit(wait_for_native_code);
  pthread_atfork(nullptr, nullptr, [] {
    main_thread = PyThread_get_thread_ident();
    threads_in_native_code = 0;
    ++forks;
  });
}

bool is_main_thread() { return PyThread_get_thread_ident() == main_thread; }

bool is_exiting() { return exiting; }

void sleep_until_exit() {
  while (true) pause();
}

WithoutGil::WithoutGil() {
  ++threads_in_native_code;
  state_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  --threads_in_native_code;
  surviving_exit([&] { PyEval_RestoreThread(state_); });
}

bool Interruption::has_come() {
  // Only the main thread handles signals, so the others need not wait for the GIL.
  if (!is_main_thread()) return is_exiting();
  const nanobind::gil_scoped_acquire acquired;
  return was_raised_ = PyErr_CheckSignals() != 0;
}

std::unique_lock<std::mutex> Turns::take() {
  if (std::exchange(forks_, forks) != forks) std::construct_at(&mutex_);
  std::unique_lock held(mutex_, std::try_to_lock);
  if (!held) {
    // The mutex's owner needs the GIL to finish. It may never get that, so the exit must not wait
    // for this thread.
    PyThreadState* state = PyEval_SaveThread();
    held.lock();
    surviving_exit([&] { PyEval_RestoreThread(state); });
  }
  return held;
}

}  // namespace fuselet::python
