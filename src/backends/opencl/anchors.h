// The loops of each kind of kernel. Each writes them, and returns the kernel's name.
#pragma once

#include "backends/opencl/folding.h"

namespace fuselet::opencl {

/// The work-item's number among `items`. The rest of the last group ends here.
Index item_among(Writer& writer, int64_t items);

std::string write_frame(Writer& writer);

/// Each work-item computes a few elements by itself.
std::string write_map(Writer& writer);

/// Work-items share out the terms.
std::string write_fold(Writer& writer, const Folding& folding);

/// `Softmax`, `QuantizedSoftmax` and `Standardize`.
std::string write_rows(Writer& writer);

/// For a product that is no depthwise convolution.
ProductShape product_shape(const Node& node, const Fusion& fusion);
std::string write_product(Writer& writer, const Tiling& tiling);

}  // namespace fuselet::opencl
