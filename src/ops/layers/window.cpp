#include "ops/layers/window.h"

#include <algorithm>

#include "base/odometer.h"

namespace fuselet {

int64_t WindowAxis::span() const {
  constexpr int64_t limit = int64_t{1} << 30;
  require(std::min({size, stride, dilation}) >= 1 && std::max({size, stride, dilation}) <= limit,
          "the window's size {}, stride {} and dilation {} must be from 1 to {}", size, stride,
          dilation, limit);
  require(std::min(pad_before, pad_after) >= 0 && std::max(pad_before, pad_after) <= limit,
          "the window's padding {} and {} must be from 0 to {}", pad_before, pad_after, limit);
  return (size - 1) * dilation + 1;
}

Extent WindowAxis::output_extent(Extent input_extent) const {
  const int64_t cells = span();
  if (open_padding != SamePadding::none) return ceil_div(input_extent, stride);
  const Extent slack = input_extent + pad_before + pad_after - cells;
  if (slack < 0) {
    require(slack >= -stride, "a window of {} cells does not fit {} cells with padding {} and {}",
            cells, input_extent, pad_before, pad_after);
    return ceil_mode && slack > -stride ? 1 : 0;
  }
  if (ceil_mode) {
    const Extent last = ceil_div(slack, stride);
    if (last * stride - pad_before < input_extent) return last + 1;
  }
  return slack / stride + 1;
}

void WindowAxis::pad_to_same(Extent input_extent, bool odd_cell_first) {
  const int64_t cells = span();
  const Extent needed = (ceil_div(input_extent, stride) - 1) * stride + cells - input_extent;
  // A window of one cell never needs any.
  if (!needed.is_fixed() && cells > 1) {
    open_padding = odd_cell_first ? SamePadding::odd_cell_first : SamePadding::odd_cell_last;
    return;
  }
  const int64_t total = std::max<int64_t>(needed.seen(), 0);
  pad_before = odd_cell_first ? total - total / 2 : total / 2;
  pad_after = total - pad_before;
}

WindowAxis WindowAxis::over(Extent input_extent) const {
  WindowAxis fixed = *this;
  fixed.open_padding = SamePadding::none;
  if (open_padding != SamePadding::none)
    fixed.pad_to_same(int64_t{input_extent}, open_padding == SamePadding::odd_cell_first);
  return fixed;
}

int64_t WindowAxis::first_tap_from(int64_t output, int64_t index) const {
  return std::min(size, ceil_div(std::max<int64_t>(index - source(output, 0), 0), dilation));
}

Extents windowed_shape(Value x, const Window& window) {
  require(x.rank() == std::ssize(window) + 2, "a {}-D window needs an input of rank {}, not {}",
          window.size(), window.size() + 2, x);
  Extents shape = x.shape();
  Shape sizes;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    shape[axis + 1] = window[axis].output_extent(shape[axis + 1]);
    sizes.push_back(window[axis].size);
  }
  element_count(sizes);
  return shape;
}

void for_each_window(const Shape& input, const Shape& output, const Window& window,
                     FunctionRef<void(const std::vector<Cell>&)> visit) {
  std::vector<Cell> cells;
  std::vector<Cell> outer;
  for_each_position({output.begin(), output.end() - 1}, [&](const Ints& position) {
    cells = {{0, position[0]}};
    for (size_t axis = 0; axis < window.size(); ++axis) {
      const WindowAxis along = window[axis].over(input[axis + 1]);
      const int64_t at = position[axis + 1];
      const int64_t extent = input[axis + 1];
      const int64_t first = along.first_tap_from(at, 0);
      const int64_t last = along.first_tap_from(at, extent);
      outer.swap(cells);
      cells.clear();
      for (const Cell& cell : outer) {
        for (int64_t tap = first; tap < last; ++tap) {
          cells.push_back(
              {cell.tap * along.size + tap, cell.pixel * extent + along.source(at, tap)});
        }
      }
    }
    visit(cells);
  });
}

}  // namespace fuselet
