// Transposed convolution, written as an ordinary one that gives several output pixels at a time.
#pragma once

#include "ops/quantization/dynamic_range.h"

namespace fuselet {

/// Tap k of input index i adds to output index `i * stride + k * dilation - crop`.
struct TransposedAxis {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t crop = 0;
  /// Of the output. Indices that no tap reaches hold the bias.
  Extent extent = 0;
};

/// The operands are laid out as those of `Conv`, and the bias may be left out. Dequantised
/// operands stay integers.
Value transposed_conv(Value x, Value weights, Value bias, const std::vector<TransposedAxis>& axes,
                      int64_t groups = 1, DynamicRange range = DynamicRange::none);

}  // namespace fuselet
