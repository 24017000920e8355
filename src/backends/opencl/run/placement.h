// Which block or table each argument of a plan's kernels is, and where the blocks lie.
#pragma once

#include "backends/opencl/code/kernel.h"
#include "backends/opencl/fusion.h"
#include "backends/opencl/run/executable.h"

namespace fuselet::opencl {

/// Fills in the blocks, the transfers and each launch's arguments, and uploads the tables.
/// `kernels` has one for each launch. `compiled` learns of the updates, and of the memory.
void place_arguments(Executable& executable, std::span<CompiledStage> compiled,
                     std::span<const Kernel> kernels, std::span<const Stage> stages,
                     const Fusion& fusion, const Target& target, WeightCache& weights);

/// A device limits the size of one buffer, so there may be several arenas.
struct BlockLayout {
  /// For blocks of these sizes.
  BlockLayout(const Executable& executable, const Ints& bytes);

  /// In bytes.
  Ints arenas;
  /// By block: its arena, and its offset there.
  std::vector<std::pair<size_t, int64_t>> starts;
};

}  // namespace fuselet::opencl
