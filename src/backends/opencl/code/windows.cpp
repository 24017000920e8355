#include "backends/opencl/code/windows.h"

namespace fuselet::opencl {

std::pair<Extent, Extent> padding_of(const WindowAxis& along, Extent input) {
  if (along.open_padding == SamePadding::none) return {along.pad_before, along.pad_after};
  const Extent total =
      std::max<Extent>((along.output_extent(input) - 1) * along.stride + along.span() - input, 0);
  const Extent before = (total + int{along.open_padding == SamePadding::odd_cell_first}) / 2;
  return {before, total - before};
}

Spot source_of(Code& code, const Window& window, Value x, Indices position, const Index& tap,
               const Guard& guard) {
  Shape sizes;
  for (const WindowAxis& along : window) sizes.push_back(along.size);
  const Indices taps = code.split(tap, sizes);
  Guard inside = guard;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const WindowAxis& along = window[axis];
    const Extent extent = x.shape()[axis + 1];
    Index& at = position[axis + 1];
    at = at * along.stride + taps[axis] * along.dilation - padding_of(along, extent).first;
    inside = code.within(at, extent, inside);
  }
  return {flat_index(position, pixels_of(x)), inside};
}

}  // namespace fuselet::opencl
