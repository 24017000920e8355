// One session's share of the process's workers.
#pragma once

#include <vector>

#include "base/sizes.h"
#include "base/workers.h"

namespace fuselet {

/// A job never waits for a worker that has not joined it, so it may run on fewer threads than
/// `size()` while other sessions are busy.
class ThreadPool {
 public:
  /// Takes the task and the thread, which is below `size()`. It must not throw.
  using Task = FunctionRef<void(int64_t, int)>;

  /// `threads` includes the caller's. With `uneven`, some may run on slower cores than others.
  explicit ThreadPool(int threads, bool uneven = false) : ranges_(threads), uneven_(uneven) {}

  [[nodiscard]] int size() const { return static_cast<int>(ranges_.size()); }
  [[nodiscard]] bool is_uneven() const { return uneven_; }

  /// Starts the workers now, and not at the first job that can use them.
  void start();

  /// Runs the tasks below `count`. Each thread starts on the same share of every job, so that it
  /// finds in its cache what it wrote in the last one, and then helps with the other shares.
  void run(int64_t count, Task task);

 private:
  struct alignas(128) Range {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  std::vector<Range> ranges_;
  bool uneven_;
  std::shared_ptr<Workers> workers_;
};

}  // namespace fuselet
