// Where on the device each argument of a plan's kernels lies.
#pragma once

#include "backends/opencl/executable.h"
#include "backends/opencl/fusion.h"

namespace fuselet::opencl {

/// Fills in the arenas, the transfers and each launch's arguments, and uploads the tables.
/// `kernels` has one for each launch.
void place_arguments(Executable& executable, std::span<const Kernel> kernels,
                     std::span<const Stage> stages, const Fusion& fusion, const Target& target,
                     WeightCache& weights);

}  // namespace fuselet::opencl
