// The operands of a convolution or matrix product, as its sums take them.
#pragma once

#include "backends/opencl/code/writer.h"

namespace fuselet::opencl {

/// The terms in each of the node's sums.
Extent depth_of(const Node& node);

/// The type in which the node's sums run. Integers are unsigned, so that they wrap.
std::string_view sum_type(const Node& node);

/// Whether the node's input has a zero point that may be other than 0.
bool has_zero_point(const Node& node);

/// An integer less its zero point, or 0 where the guard fails.
Scalar centred(Writer& writer, const Node& node, const Scalar& element, const Scalar& zero_point,
               const Guard& guard);

/// An element of the input less its zero point, or 0 where the guard fails.
Scalar input_factor(Writer& writer, const Node& node, const Spot& spot);

/// A word whose bytes are all the zero point of the node's input.
Scalar padding_word(Writer& writer, const Node& node);

/// Two floats as halves, or four bytes. Those that do not exist are taken from the word `padding`.
Scalar packed_word(Writer& writer, Value x, std::span<const Spot> elements, const Scalar& padding);

/// A finished sum with its bias, in the result's type.
Scalar biased(Writer& writer, const Node& node, const Scalar& sum, const Index& channel,
              const Guard& guard);

}  // namespace fuselet::opencl
