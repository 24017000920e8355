// How a step's work is cut for the threads.
#pragma once

#include <algorithm>

#include "backends/backend.h"

namespace fuselet::cpu {

/// Work is estimated in cycles of a core that does two vector operations in each.
/// A task smaller than this costs more to hand over than another thread gains on it.
inline constexpr int64_t least_cycles_per_task = 6'000;
/// Enough for the others to make up for a late thread.
inline constexpr int64_t tasks_per_thread = 4;
/// A little core takes about this many times as long as a big one. Among such cores, tasks are
/// smaller by as much, so that the wait for the last one is no longer.
inline constexpr int64_t little_core_slowdown = 4;

inline int64_t slowdown(const ThreadPool& pool) {
  return pool.is_uneven() ? little_core_slowdown : 1;
}

/// The estimate for a step that is bound by memory.
constexpr int64_t cycles_to_move(int64_t bytes) { return bytes / 16; }

/// A multiple of the thread count, where there is enough work.
inline int64_t task_count(const StepContext& context, int64_t cycles) {
  const int64_t threads = context.pool.size();
  const int64_t most = std::clamp<int64_t>(cycles / least_cycles_per_task, 1,
                                           threads * tasks_per_thread * slowdown(context.pool));
  if (threads == 1) return 1;
  return most < threads ? most : most / threads * threads;
}

/// Where task `index` of `tasks` starts, at a multiple of `granule`.
constexpr int64_t task_start(int64_t index, int64_t tasks, int64_t count, int64_t granule = 1) {
  return std::min(count, ceil_div(count, granule) * index / tasks * granule);
}

/// Calls `body(first, last, thread)` for ranges that cover `count` items.
template <class Body>
void for_ranges(const StepContext& context, int64_t count, int64_t granule, int64_t cycles,
                const Body& body) {
  const int64_t tasks = std::min(task_count(context, cycles), ceil_div(count, granule));
  context.pool.run(tasks, [&](int64_t task, int thread) {
    body(task_start(task, tasks, count, granule), task_start(task + 1, tasks, count, granule),
         thread);
  });
}

/// Calls `body(row, first, last)` for the part of each row, of `length` items, that lies in a
/// range.
template <class Body>
void for_row_parts(int64_t first, int64_t last, int64_t length, const Body& body) {
  for (int64_t row = first / length; row * length < last; ++row) {
    body(row, std::max<int64_t>(first - row * length, 0), std::min(last - row * length, length));
  }
}

/// The offset of the `index`-th position of `extents`, in row-major order.
inline int64_t offset_at(int64_t index, const Shape& extents, const Ints& strides) {
  int64_t offset = 0;
  for (size_t axis = extents.size(); axis-- > 0 && index > 0; index /= extents[axis]) {
    offset += index % extents[axis] * strides[axis];
  }
  return offset;
}

}  // namespace fuselet::cpu
