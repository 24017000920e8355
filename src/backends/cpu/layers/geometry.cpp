#include "backends/cpu/layers/geometry.h"
#include <algorithm>

namespace fuselet::cpu {

namespace {

template <class Evaluate>
Geometry evaluated(const OpenGeometry& open, const Evaluate& value) {
  Geometry geometry{.batch = value(open.batch),
                    .input_channels = value(open.input_channels),
                    .output_channels = value(open.output_channels)};
  for (size_t axis = 0; axis < open.window.size(); ++axis) {
    geometry.input[axis] = value(open.input[axis]);
    geometry.output[axis] = value(open.output[axis]);
    geometry.window[axis] = open.window[axis].over(geometry.input[axis]);
  }
  if (open.spans_the_width) geometry.window[Geometry::width].size = geometry.input[Geometry::width];
  return geometry;
}

}  // namespace

OpenGeometry OpenGeometry::of(const Extents& input, const Extents& output, const Window& window) {
  OpenGeometry geometry{
      .batch = input[0], .input_channels = input.back(), .output_channels = output.back()};
  // Axes that do nothing are dropped, so that a column of pixels is walked as a row.
  int to = Geometry::width;
  for (size_t axis = window.size(); axis-- > 0;) {
    WindowAxis along = window[axis];
    if (along.size == 1) along.dilation = 1;
    if (output[axis + 1] == 1 && input[axis + 1] == 1) along.stride = 1;
    if (input[axis + 1] == 1 && along == WindowAxis{}) continue;
    geometry.input[to] = input[axis + 1];
    geometry.output[to] = output[axis + 1];
    geometry.window[to--] = along;
  }
  // A batch of short signals is walked as the rows of one image, so that a tile can hold several.
  const Extent width = geometry.output[Geometry::width];
  constexpr int64_t longest_short_signal = 24;
  if (to >= Geometry::height && width.is_fixed() && width <= longest_short_signal) {
    geometry.input[Geometry::height] = geometry.output[Geometry::height] = geometry.batch;
    geometry.batch = 1;
  }
  // Layers and chains treat a single row apart, so that has a guard.
  static_cast<void>(geometry.output[Geometry::height] == 1);
  return geometry;
}

OpenGeometry OpenGeometry::of_rows(Extent pixels, Extent input_channels, Extent output_channels) {
  return {.input = {1, 1, pixels},
          .output = {1, 1, pixels},
          .input_channels = input_channels,
          .output_channels = output_channels};
}

OpenGeometry OpenGeometry::of_reduction(Extent outer, Extent reduced, Extent inner) {
  return {.batch = outer,
          .input = {1, 1, reduced},
          .input_channels = inner,
          .output_channels = inner,
          .spans_the_width = true};
}

Geometry OpenGeometry::bound(const Binding& binding) const { return evaluated(*this, binding); }

Geometry OpenGeometry::typical() const {
  // An open extent is above 1, wherever the typical value of its expression lies.
  Geometry geometry = evaluated(*this, [](Extent extent) {
    return extent.is_fixed() ? extent.seen() : std::max<int64_t>(extent.typical(), 2);
  });
  if (!batch.is_fixed()) geometry.batch = 1;
  return geometry;
}

}  // namespace fuselet::cpu
