// The weights that the panels of `twin_quads` cannot hold. They follow the last panel: first a
// `Range` for each panel, and then the entries that `Gemm::excess` describes.
#pragma once

#include "backends/cpu/packing/panels.h"

namespace fuselet::cpu {

/// Takes the excess out of consecutive packed panels of `depth` words, and returns it.
std::vector<std::byte> split_off_excess(const kernels::ProductKernels& kernels,
                                        const std::vector<Panel>& panels, int64_t depth,
                                        std::byte* packed);

/// Gives `gemm` the excess of one panel.
void find_excess(const std::byte* excess, int64_t panel, kernels::Gemm& gemm);

}  // namespace fuselet::cpu
