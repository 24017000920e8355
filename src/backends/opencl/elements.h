// One element of a node's result, for the operators that a single work-item can compute.
#pragma once

#include "backends/opencl/writer.h"

namespace fuselet::opencl {

/// The element only has to be right under `guard`.
Scalar compute_element(Writer& writer, const Node& node, const Index& at, const Guard& guard);

/// That at `position` of a concatenation, which must lie within some of its parts.
Scalar concatenated(Writer& writer, std::span<const Value> parts, int axis, Indices position,
                    const Guard& guard);

}  // namespace fuselet::opencl
