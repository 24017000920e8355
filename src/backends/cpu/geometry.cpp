#include "backends/cpu/geometry.h"

namespace fuselet::cpu {

Geometry Geometry::of(const Shape& input, const Shape& output, const Window& window) {
  Geometry geometry{
      .batch = input[0], .input_channels = input.back(), .output_channels = output.back()};
  // Axes that do nothing are dropped, so that a column of pixels is walked as a row.
  int to = width;
  for (size_t axis = window.size(); axis-- > 0;) {
    WindowAxis along = window[axis];
    if (along.size == 1) along.dilation = 1;
    if (output[axis + 1] == 1 && input[axis + 1] == 1) along.stride = 1;
    if (input[axis + 1] == 1 && along == WindowAxis{}) continue;
    geometry.input[to] = input[axis + 1];
    geometry.output[to] = output[axis + 1];
    geometry.window[to--] = along;
  }
  return geometry;
}

Geometry Geometry::of_rows(int64_t pixels, int64_t input_channels, int64_t output_channels) {
  return {.input = {1, 1, pixels},
          .output = {1, 1, pixels},
          .input_channels = input_channels,
          .output_channels = output_channels};
}

}  // namespace fuselet::cpu
