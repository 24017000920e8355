// The threads of one session.
#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include <optional>
#include "base/function_ref.h"
#include "base/sizes.h"

namespace fuselet {

/// Workers start at the first job that can use them, spin briefly between jobs, and then sleep.
/// A job never waits for a worker that has not joined it.
class ThreadPool {
 public:
  /// Takes the task and the thread, which is below `size()`. It must not throw.
  using Task = FunctionRef<void(int64_t, int)>;

  /// `threads` includes the caller's. With `uneven`, some may run on slower cores than others.
  explicit ThreadPool(int threads, bool uneven = false) : ranges_(threads), uneven_(uneven) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] int size() const { return static_cast<int>(ranges_.size()); }
  [[nodiscard]] bool is_uneven() const { return uneven_; }

  /// Starts the workers now, unless they have started.
  void start();

  /// Runs the tasks below `count`. Each thread starts on the same share of every job, so that it
  /// finds in its cache what it wrote in the last one, and then helps with the other shares.
  void run(int64_t count, Task task);

 private:
  struct alignas(128) Range {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void serve(int thread);
  void work(int thread);

  std::vector<Range> ranges_;
  bool uneven_;
  std::vector<std::thread> workers_;
  /// The `fork_count` when the workers started. A later child has none of them.
  std::optional<uint32_t> started_at_;

  /// The job's number, whether it may still be joined, and how many workers are in it.
  alignas(128) std::atomic<uint32_t> state_ = 0;
  const Task* task_ = nullptr;
  std::atomic<bool> stopping_ = false;
};

}  // namespace fuselet
