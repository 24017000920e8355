#include "ops/window.h"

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

int64_t WindowAxis::output_extent(int64_t input_extent) const {
  const int64_t cells = span();
  const int64_t slack = input_extent + pad_before + pad_after - cells;
  if (slack < 0) {
    require(slack >= -stride, "a window of {} cells does not fit {} cells with padding {} and {}",
            cells, input_extent, pad_before, pad_after);
    return ceil_mode && slack > -stride ? 1 : 0;
  }
  const int64_t whole = slack / stride + 1;
  const bool overhangs = ceil_mode && slack % stride != 0 && source(whole, 0) < input_extent;
  return overhangs ? whole + 1 : whole;
}

void WindowAxis::pad_to_same(int64_t input_extent, bool odd_cell_first) {
  const int64_t cells = span();
  const int64_t total =
      std::max<int64_t>((ceil_div(input_extent, stride) - 1) * stride + cells - input_extent, 0);
  pad_before = odd_cell_first ? total - total / 2 : total / 2;
  pad_after = total - pad_before;
}

int64_t WindowAxis::first_tap_from(int64_t output, int64_t index) const {
  return std::min(size, ceil_div(std::max<int64_t>(index - source(output, 0), 0), dilation));
}

Shape windowed_shape(Value x, const Window& window) {
  require(x.rank() == std::ssize(window) + 2, "a {}-D window needs an input of rank {}, not {}",
          window.size(), window.size() + 2, x);
  Shape shape = x.shape();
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
      const WindowAxis& along = window[axis];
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
