#include "base/thread_pool.h"

#include <chrono>
#include <system_error>

#include "base/float_mode.h"
#include "base/forks.h"

namespace fuselet {
namespace {

constexpr uint32_t open_bit = 1U << 15;
constexpr uint32_t workers_mask = open_bit - 1;
constexpr int job_shift = 16;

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

ThreadPool::~ThreadPool() {
  stopping_ = true;
  state_ += 1U << job_shift;
  state_.notify_all();
  for (std::thread& worker : workers_) {
    if (started_at_ == fork_count()) {
      worker.join();
    } else {
      std::construct_at(&worker);  // Forgets a thread that exists only in the parent.
    }
  }
}

void ThreadPool::start() {
  if (started_at_) return;
  started_at_ = fork_count();
  workers_.reserve(ranges_.size());
  try {
    for (int thread = 1; thread < size(); ++thread) {
      workers_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::system_error&) {
    return;  // The threads that did start take over the others' shares.
  }
}

void ThreadPool::run(int64_t count, Task task) {
  if (count <= 1 || size() == 1 || (started_at_ && started_at_ != fork_count())) {
    for (int64_t i = 0; i < count; ++i) task(i, 0);
    return;
  }
  start();
  for (int thread = 0; thread < size(); ++thread) {
    ranges_[thread].next.store(ceil_div(count * thread, size()), std::memory_order_relaxed);
    ranges_[thread].end = ceil_div(count * (thread + 1), size());
  }
  task_ = &task;
  state_ += (1U << job_shift) + open_bit;
  state_.notify_all();
  work(0);
  state_ -= open_bit;
  const auto finished = [&] {
    return (state_.load(std::memory_order_acquire) & workers_mask) == 0;
  };
  while (!spin_until(finished)) std::this_thread::yield();
}

void ThreadPool::serve(int thread) {
  const FloatMode mode(true);
  uint32_t job = 0;
  for (uint32_t state = 0; !stopping_; job = state >> job_shift) {
    const auto is_new = [&] { return (state = state_.load()) >> job_shift != job; };
    if (!spin_until(is_new)) {
      while (!is_new()) state_.wait(state);
    }
    while ((state & open_bit) != 0) {
      if (state_.compare_exchange_weak(state, state + 1)) {
        work(thread);
        state_.fetch_sub(1, std::memory_order_release);
        break;
      }
    }
  }
}

void ThreadPool::work(int thread) {
  for (int i = 0; i < size(); ++i) {
    Range& range = ranges_[(thread + i) % size()];
    while (range.next.load(std::memory_order_relaxed) < range.end) {
      const int64_t task = range.next.fetch_add(1, std::memory_order_relaxed);
      if (task < range.end) (*task_)(task, thread);
    }
  }
}

}  // namespace fuselet
