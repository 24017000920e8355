// Convolution with a large window, as a product of spectra over overlapping blocks.
#pragma once

#include <optional>

#include "ops/layers/product.h"

namespace fuselet {

/// What that takes in one run.
struct FourierConvWork {
  /// The points of all transforms, each times the binary logarithm of its block's.
  double butterflies = 0;
  /// Complex products with the weights' spectrum.
  double products = 0;
  double spectrum_bytes = 0;
};

/// Empty unless the node is a float32 `Conv` with constant weights, and no stride or dilation.
std::optional<FourierConvWork> fourier_conv_work(const Node& node);

/// The result of such a node. An infinity or a NaN spreads over its whole block.
Value fourier_conv(const Conv& op, const Values& inputs);

}  // namespace fuselet
