// The extents of a layer, always as [batch, depth, height, width, channels].
#pragma once

#include <array>

#include "base/shape_family.h"
#include "ops/layers/window.h"

namespace fuselet::cpu {

struct Geometry {
  static constexpr int depth = 0;
  static constexpr int height = 1;
  static constexpr int width = 2;

  [[nodiscard]] int64_t input_pixels() const { return batch * input[0] * input[1] * input[2]; }
  [[nodiscard]] int64_t output_pixels() const { return batch * output[0] * output[1] * output[2]; }
  [[nodiscard]] int64_t taps() const { return window[0].size * window[1].size * window[2].size; }
  [[nodiscard]] bool is_pointwise() const { return window == std::array<WindowAxis, 3>{}; }

  /// An output row, counted through the whole batch, taken apart.
  struct Row {
    int64_t image;
    int64_t z;
    int64_t y;
  };
  [[nodiscard]] Row row(int64_t index) const {
    if (index < output[height]) return {0, 0, index};
    const int64_t plane = index / output[height];
    return {plane / output[depth], plane % output[depth], index % output[height]};
  }

  /// The first pixel of an input row.
  [[nodiscard]] int64_t input_pixel(int64_t image, int64_t z, int64_t y) const {
    return ((image * input[depth] + z) * input[height] + y) * input[width];
  }

  /// The taps along an axis that lie in the input, for one output index.
  struct Taps {
    int64_t first;
    int64_t count;
    /// The input index of the first.
    int64_t source;
  };
  [[nodiscard]] Taps taps_inside(int axis, int64_t at) const {
    const WindowAxis& along = window[axis];
    const int64_t start = along.source(at, 0);
    if (start >= 0 && along.source(at, along.size - 1) < input[axis]) return {0, along.size, start};
    const int64_t first = along.first_tap_from(at, 0);
    return {first, along.first_tap_from(at, input[axis]) - first, along.source(at, first)};
  }

  int64_t batch = 1;
  std::array<int64_t, 3> input{1, 1, 1};
  std::array<int64_t, 3> output{1, 1, 1};
  std::array<WindowAxis, 3> window{};
  int64_t input_channels = 0;
  int64_t output_channels = 0;
};

/// A geometry whose extents may be open.
struct OpenGeometry {
  /// `window` has three axes at most.
  static OpenGeometry of(const Extents& input, const Extents& output, const Window& window);
  /// One row of pixels, each of which depends on its own input alone.
  static OpenGeometry of_rows(Extent pixels, Extent input_channels, Extent output_channels);
  /// [outer, reduced, inner] to [outer, 1, inner].
  static OpenGeometry of_reduction(Extent outer, Extent reduced, Extent inner);

  [[nodiscard]] Geometry bound(const Binding& binding) const;
  /// For the choices that decide how weights are packed, or change a result's bits. They must not
  /// depend on which shapes came first. An open batch counts as one image.
  [[nodiscard]] Geometry typical() const;

  Extent batch = 1;
  std::array<Extent, 3> input{1, 1, 1};
  std::array<Extent, 3> output{1, 1, 1};
  std::array<WindowAxis, 3> window{};
  Extent input_channels = 0;
  Extent output_channels = 0;
  /// Whether one window is as wide as the input.
  bool spans_the_width = false;
};

}  // namespace fuselet::cpu
