// The sliding window of convolution and pooling, over [batch, spatial axes..., channels].
#pragma once

#include "base/function_ref.h"
#include "graph/value.h"

namespace fuselet {

/// Padding that makes the output's extent the input's divided by the stride, rounded up.
enum class SamePadding : uint8_t { none, odd_cell_last, odd_cell_first };

struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  /// Adds a last window that overhangs the padding, unless it would start beyond the input.
  bool ceil_mode = false;
  /// Where the padding depends on an open extent. The amounts are then 0 until `over` sets them.
  SamePadding open_padding = SamePadding::none;

  /// The cells from the first tap to the last. Throws if an attribute is out of range.
  [[nodiscard]] int64_t span() const;
  [[nodiscard]] Extent output_extent(Extent input_extent) const;
  /// Pads so that the output extent is the input's divided by the stride, rounded up.
  void pad_to_same(Extent input_extent, bool odd_cell_first = false);
  /// With its padding as numbers. That pins the extent if the padding depends on it.
  [[nodiscard]] WindowAxis over(Extent input_extent) const;
  /// The input index of a tap, which may lie in the padding.
  [[nodiscard]] int64_t source(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - pad_before;
  }
  /// The first tap of an output whose source is `index` or later, or `size` if there is none.
  [[nodiscard]] int64_t first_tap_from(int64_t output, int64_t index) const;

  bool operator==(const WindowAxis&) const = default;
};

using Window = std::vector<WindowAxis>;

/// The output's shape, with the input's channels.
Extents windowed_shape(Value x, const Window& window);

/// A cell that a window covers: its tap and its pixel of the input, both as flat indices.
struct Cell {
  int64_t tap;
  int64_t pixel;
};

/// Calls `visit` for each output pixel in order, with the cells that are not padding.
void for_each_window(const Shape& input, const Shape& output, const Window& window,
                     FunctionRef<void(const std::vector<Cell>&)> visit);

}  // namespace fuselet
