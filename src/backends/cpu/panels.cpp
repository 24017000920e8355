#include "backends/cpu/panels.h"

#include <algorithm>
#include <cstring>

namespace fuselet::cpu {

void Panel::pack(const kernels::Kernels& kernels, const std::byte* from, int64_t stride,
                 int64_t depth, std::byte* to) const {
  if (channels * 4 < row_bytes) std::memset(to, 0, depth * row_bytes);
  kernels.transpose_words({from, stride, to, row_bytes, channels, depth});
}

std::vector<Panel> divide_into_panels(const kernels::Kernels& kernels, int64_t channels,
                                      int64_t rows) {
  // With few rows, only a wide panel has enough sums to hide the latency of each.
  const int64_t best = rows <= 2 ? kernels::widest_panel : kernels.best_panel;
  const int64_t vectors = ceil_div(channels, kernels.lanes);
  const int64_t count = std::min(ceil_div(vectors, best), std::max<int64_t>(vectors / 2, 1));
  std::vector<Panel> panels;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = vectors * i / count;
    const int64_t last = vectors * (i + 1) / count;
    panels.push_back({first * kernels.lanes,
                      std::min(last * kernels.lanes, channels) - first * kernels.lanes,
                      last - first, (last - first) * kernels.lanes * 4});
  }
  return panels;
}

}  // namespace fuselet::cpu
