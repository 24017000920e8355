// Where the taps of a convolution or a pool lie in its input.
#pragma once

#include "backends/opencl/code/writer.h"
#include "ops/layers/window.h"

namespace fuselet::opencl {

/// The axes of an image, but for its channels.
inline Extents pixels_of(Value image) { return {image.shape().begin(), image.shape().end() - 1}; }

inline bool is_pointwise(const Window& window) {
  return std::ranges::count(window, WindowAxis{}) == std::ssize(window);
}

/// The padding before and after an axis of the input.
std::pair<Extent, Extent> padding_of(const WindowAxis& along, Extent input);

/// The pixel of `x` that one tap reads for the output at `position`, with whether that is no
/// padding.
Spot source_of(Code& code, const Window& window, Value x, Indices position, const Index& tap,
               const Guard& guard);

}  // namespace fuselet::opencl
