#include "backends/cpu/packing/panels.h"

#include <algorithm>
#include <cstring>

namespace fuselet::cpu {

void Panel::pack(const kernels::Kernels& kernels, const std::byte* from, int64_t stride,
                 int64_t depth, std::byte* to) const {
  if (has_dots()) {
    const int64_t bytes = kernels.lanes * 4;
    for (int64_t i = 0; i < channels; ++i)
      kernels.copy({from + i * stride, bytes, to + i * bytes, channels * bytes,
                    depth / kernels.lanes, bytes});
    return;
  }
  if (channels * 4 < row_bytes) std::memset(to, 0, depth * row_bytes);
  kernels.transpose_words({from, stride, to, row_bytes, channels, depth});
}

void Panel::pack_rows(const kernels::Kernels& kernels, const std::byte* from, int64_t stride,
                      int64_t depth, std::byte* to) const {
  if (channels * 4 < row_bytes) std::memset(to, 0, depth * row_bytes);
  kernels.copy({from, stride, to, row_bytes, depth, channels * 4});
}

void Panel::arrange(const kernels::ProductKernels& kernels, int64_t stretches,
                    int64_t stretch_words, std::byte* packed) const {
  if (kernels.arrange == nullptr || has_dots()) return;
  for (int64_t stretch = 0; stretch < stretches; ++stretch)
    kernels.arrange(packed + stretch * stretch_words * row_bytes, vectors, stretch_words);
}

void divide_into_panels(const kernels::Kernels& kernels, int64_t channels, int64_t best,
                        std::vector<Panel>& panels) {
  const int64_t vectors = ceil_div(channels, kernels.lanes);
  panels.clear();
  for (int64_t first = 0; first < vectors; first += panels.back().vectors) {
    // No panel is left with a vector or two, which would load more than it multiplies.
    const int64_t left = vectors - first;
    int64_t width = std::min(left, best);
    if (left > best && left <= best + std::max<int64_t>(best / 3, 1))
      width = left <= 4 ? left : ceil_div(left, 2);
    panels.push_back({first * kernels.lanes,
                      std::min(width * kernels.lanes, channels - first * kernels.lanes), width,
                      width * kernels.lanes * 4});
  }
}

std::vector<Panel> divide_into_panels(const kernels::Kernels& kernels, int64_t channels,
                                      int64_t best) {
  std::vector<Panel> panels;
  divide_into_panels(kernels, channels, best, panels);
  return panels;
}

bool dots_are_quicker(const kernels::Kernels& kernels, int64_t channels, int64_t stretch_words,
                      int64_t depth) {
  // In vector operations for each row. Adding a sum's lanes takes about as long as eight.
  const int64_t products = depth / stretch_words * ceil_div(stretch_words, kernels.lanes);
  return channels < kernels.lanes && channels * (products * 3 / 2 + 8) < depth;
}

std::vector<Panel> divide_into_dots(const kernels::Kernels& kernels, int64_t channels) {
  const int64_t most = std::min<int64_t>(kernels::most_dots, kernels.lanes / 2);
  std::vector<Panel> panels;
  for (int64_t first = 0; first < channels; first += most) {
    const int64_t count = std::min(most, channels - first);
    panels.push_back({first, count, 0, count * 4});
  }
  return panels;
}

}  // namespace fuselet::cpu
