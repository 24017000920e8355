#include "backends/cpu/packing/excess.h"

#include <algorithm>
#include <cstring>

namespace fuselet::cpu {
namespace {

struct PanelExcess {
  int64_t offset = 0;
  int64_t count = 0;
};

}  // namespace

std::vector<std::byte> split_off_excess(const kernels::ProductKernels& kernels,
                                        const std::vector<Panel>& panels, int64_t depth,
                                        std::byte* packed) {
  std::vector<std::byte> excess(panels.size() * sizeof(PanelExcess));
  for (size_t index = 0; const Panel& panel : panels) {
    PanelExcess range{.offset = std::ssize(excess)};
    std::vector<std::byte> rest(2 * panel.row_bytes);
    for (kernels::Index at = 0; at < depth * 4; at += 8, packed += rest.size()) {
      // An entry may be too large in its turn.
      for (std::byte* twin = packed; kernels.split_twin(twin, panel.vectors, rest.data());
           ++range.count) {
        const std::span offset = std::as_bytes(std::span(&at, 1));
        excess.insert(excess.end(), offset.begin(), offset.end());
        twin = &*excess.insert(excess.end(), rest.begin(), rest.end());
      }
    }
    std::memcpy(&excess[index++ * sizeof(PanelExcess)], &range, sizeof(range));
  }
  return excess;
}

void find_excess(const std::byte* excess, int64_t panel, kernels::Gemm& gemm) {
  const PanelExcess& range = reinterpret_cast<const PanelExcess*>(excess)[panel];
  gemm.excess = excess + range.offset;
  gemm.excess_count = range.count;
  // A single row would otherwise wait for these at the end of each panel.
  __builtin_prefetch(&range + 8);
  for (int64_t line = 0; line < std::min<int64_t>(3 * range.count, 12); ++line)
    __builtin_prefetch(gemm.excess + line * 64);
}

}  // namespace fuselet::cpu
