// The tiling of a product: the best that was ever measured for it, or else the most promising.
#pragma once

#include "backends/opencl/code/kernel.h"
#include "backends/opencl/fusion.h"
#include "base/function_ref.h"

namespace fuselet::opencl {

/// If the target tunes and no choice is stored yet, this measures and stores one.
Kernel tuned_kernel(const Target& target, const ProductShape& shape,
                    FunctionRef<Kernel(const Tiling&)> write, const Fusion& fusion);

}  // namespace fuselet::opencl
