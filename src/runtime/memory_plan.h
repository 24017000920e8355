// Where each tensor of a partition lives.
#pragma once

#include "base/arena.h"
#include "runtime/partition.h"

namespace fuselet {

/// A place within one of a run's blocks of memory. Those are the arena, the inputs, the outputs and
/// the constants, numbered in that order.
struct Location {
  size_t block = 0;
  /// In the arena: the tensor that it lies in.
  size_t tensor = 0;
  /// In bytes, from the start of that tensor or else of the block.
  Extent offset = 0;
  /// As in `Operand`.
  Extent pitch = 0;
};

struct MemoryPlan {
  /// By the index of a value.
  std::vector<Location> locations{};
  /// By part: whether its output is in place without it, as a view of other memory.
  std::vector<bool> is_alias{};
  /// Each with whether all its readers take any alignment.
  std::vector<std::pair<Value, bool>> constants{};
  /// By part: whether it overwrites a part of an input.
  std::vector<bool> updates_an_input{};
  /// The positions of those inputs.
  std::vector<size_t> overwritten_inputs{};
  /// By output: the input that it is, after such updates.
  std::vector<std::optional<size_t>> updated_inputs{};

  /// The tensors in the arena. Their lives count parts, and their offsets are for the seen shapes.
  Extents tensor_bytes{};
  std::vector<Lifetime> lifetimes{};
  Ints offsets{};
  int64_t arena_bytes = 0;
};

/// Reshapes always become aliases. With `optimize`, so do the slices and concatenations whose
/// neighbours allow it, and a step may overwrite an input that nothing else will read. Of
/// the graph's own inputs, a step may update those that are `disposable`.
MemoryPlan plan_memory(const Partition& partition, bool optimize,
                       const std::vector<bool>& disposable);

}  // namespace fuselet
