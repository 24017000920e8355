// Where each tensor of a partition lives.
#pragma once

#include "base/arena.h"
#include "runtime/partition.h"

namespace fuselet {

/// A place within one of a run's blocks of memory. Those are the arena, the inputs, the outputs and
/// the constants, numbered in that order.
struct Location {
  size_t block = 0;
  /// In bytes.
  int64_t offset = 0;
  /// As in `Operand`.
  int64_t pitch = 0;
};

struct MemoryPlan {
  /// By the index of a value.
  std::vector<Location> locations{};
  /// By part: whether its output is in place without it, as a view of other memory.
  std::vector<bool> is_alias{};
  /// Each with whether all its readers take any alignment.
  std::vector<std::pair<Value, bool>> constants{};
  int64_t arena_bytes = 0;
  /// What lies in the arena: its life in parts, and its offset.
  std::vector<std::pair<Lifetime, int64_t>> blocks{};
};

/// Reshapes always become aliases. With `optimize`, so do the slices and concatenations whose
/// neighbours allow it, and a step may overwrite an input that nothing else will read.
MemoryPlan plan_memory(const Partition& partition, bool optimize);

}  // namespace fuselet
