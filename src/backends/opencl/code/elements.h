// One element of a node's result, for the operators that a single work-item can compute.
#pragma once

#include "backends/opencl/code/writer.h"

namespace fuselet::opencl {

/// The element only has to be right under `guard`.
Scalar compute_element(Writer& writer, const Node& node, const Index& at, const Guard& guard);

/// That at `position` of a concatenation, which must lie within some of its parts.
Scalar concatenated(Writer& writer, std::span<const Value> parts, int axis, Indices position,
                    const Guard& guard);

/// Whether the node only picks elements of its first input, at places that follow from strides.
bool is_strided_view(const Node& node);
/// The place in that input of such a node's element.
Index viewed_index(Code& code, const Node& node, const Index& at);

/// The index in `x` of the element that broadcasts to `position`, which has x's rank.
Index broadcast_index(Value x, Indices position);

/// The checked start of the fresh tokens of an `AppendTokens`, for an index of its first axis.
Index start_of_fresh_tokens(Writer& writer, const Node& node, const Index& batch,
                            const Guard& guard);

}  // namespace fuselet::opencl
