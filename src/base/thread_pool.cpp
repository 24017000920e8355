#include "base/thread_pool.h"

namespace fuselet {

void ThreadPool::start() {
  if (size() == 1 || workers_) return;
  workers_ = Workers::shared();
  workers_->start(size() - 1);
}

void ThreadPool::run(int64_t count, Task task) {
  // The child of a fork has none of its parent's workers.
  if (count <= 1 || size() == 1 || (workers_ && !workers_->are_in_this_process())) {
    for (int64_t i = 0; i < count; ++i) task(i, 0);
    return;
  }
  start();
  for (int thread = 0; thread < size(); ++thread) {
    ranges_[thread].next.store(ceil_div(count * thread, size()), std::memory_order_relaxed);
    ranges_[thread].end = ceil_div(count * (thread + 1), size());
  }
  const auto work = [&](int thread) {
    for (int i = 0; i < size(); ++i) {
      Range& range = ranges_[(thread + i) % size()];
      while (range.next.load(std::memory_order_relaxed) < range.end) {
        const int64_t next = range.next.fetch_add(1, std::memory_order_relaxed);
        if (next < range.end) task(next, thread);
      }
    }
  };
  workers_->run(work, size() - 1);
}

}  // namespace fuselet
