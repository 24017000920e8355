#include "base/workers.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include <utility>
#include "base/cores.h"
#include "base/float_mode.h"
#include "base/forks.h"

namespace fuselet {
namespace {

/// Longer than the steps that one thread runs alone, and than the gap between runs in a loop.
constexpr std::chrono::microseconds spin_time{500};

/// Returns whether `done` came true within the spin time.
template <class Condition>
bool spin_until(const Condition& done) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point deadline;
  for (int round = 0;; ++round) {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
#if defined(__x86_64__) || defined(__i386__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
    }
    if (round == 0) deadline = Clock::now() + spin_time;
    if (Clock::now() > deadline) return false;
    // The thread that we wait for may need this very core.
    std::this_thread::yield();
  }
}

}  // namespace

std::shared_ptr<Workers> Workers::shared() {
  const auto no_fork = delay_forks();
  // Never destroyed, since sessions may outlive the statics.
  static auto& current = *new std::weak_ptr<Workers>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::shared_ptr<Workers> workers = current.lock();
  if (workers && workers->are_in_this_process()) return workers;
  current = workers = std::make_shared<Workers>();
  workers->other_cores_ = usable_cores() - 1;
  workers->fork_count_ = fork_count();
  return workers;
}

bool Workers::are_in_this_process() const { return fork_count_ == fork_count(); }

Workers::~Workers() {
  for (int i = 0; i < count_; ++i) {
    Worker& worker = *workers_[i];
    worker.state = Worker::stopping;
    worker.state.notify_all();
    if (are_in_this_process()) {
      worker.thread.join();
    } else {
      std::construct_at(&worker.thread);  // Forgets a thread that exists only in the parent.
    }
  }
}

void Workers::start(int count) try {
  const auto no_fork = delay_forks();
  const std::lock_guard lock(mutex_);
  for (; count_ < std::min(count, most); ++count_) {
    Worker& worker = *(workers_[count_] = std::make_unique<Worker>());
    worker.thread = std::thread([&worker] { worker.serve(); });
  }
} catch (const std::system_error&) {
  is_exhausted_ = true;  // The threads that did start take over the others' shares.
}

void Workers::run(const Job& job, int helpers) {
  Worker* last_hired = nullptr;
  for (int i = 0, hired = 0; hired < helpers && i < std::max(helpers, other_cores_); ++i) {
    if (i >= count_ && !is_exhausted_) {
      try {
        start(i + 1);
      } catch (const std::bad_alloc&) {
        break;
      }
    }
    if (i >= count_) break;
    Worker& worker = *workers_[i];
    if (auto idle = Worker::idle; !worker.state.compare_exchange_strong(idle, Worker::hired))
      continue;
    worker.job = &job;
    worker.helper = ++hired;
    worker.hired_before = std::exchange(last_hired, &worker);
    worker.state = Worker::offered;
    worker.state.notify_one();
  }
  job(0);
  while (last_hired != nullptr) {
    Worker& worker = *std::exchange(last_hired, last_hired->hired_before);
    if (auto offered = Worker::offered; worker.state.compare_exchange_strong(offered, Worker::idle))
      continue;
    const auto is_done = [&] {
      return worker.state.load(std::memory_order_acquire) == Worker::done;
    };
    while (!spin_until(is_done)) std::this_thread::yield();
    worker.state.store(Worker::idle, std::memory_order_release);
  }
}

void Workers::Worker::serve() {
  const FloatMode mode(true);
  for (State seen = idle; seen != stopping;) {
    const auto is_called = [&] { return (seen = state.load()) == offered || seen == stopping; };
    // Even an offer that was taken back before it woke starts its spinning anew.
    if (!spin_until(is_called)) {
      state.wait(seen);
    } else if (seen == offered && state.compare_exchange_strong(seen, busy)) {
      (*job)(helper);
      state.store(done, std::memory_order_release);
    }
  }
}

}  // namespace fuselet
