// The division of a GEMM's output channels into panels of a few vectors.
#pragma once

#include "base/sizes.h"
#include "kernels/kernels.h"

namespace fuselet::cpu {

struct Panel {
  int64_t first_channel = 0;
  int64_t channels = 0;
  /// 0 for the kernels whose vectors stretch along the depth, which must then be a multiple of
  /// them.
  int64_t vectors = 0;
  /// Bytes for each word of depth.
  int64_t row_bytes = 0;

  [[nodiscard]] bool has_dots() const { return vectors == 0; }
  [[nodiscard]] auto kernel(const kernels::ProductKernels& kernels) const {
    return has_dots() ? kernels.dots[channels - 1] : kernels.gemm[vectors - 1];
  }

  /// Packs `depth` words of each channel, which lie `stride` bytes apart.
  void pack(const kernels::Kernels& kernels, const std::byte* from, int64_t stride, int64_t depth,
            std::byte* to) const;
  /// Packs from `depth` rows that each have a word for each channel.
  void pack_rows(const kernels::Kernels& kernels, const std::byte* from, int64_t stride,
                 int64_t depth, std::byte* to) const;
  /// Completes the packing, for kernels that want their words in an order of their own.
  void arrange(const kernels::ProductKernels& kernels, int64_t stretches, int64_t stretch_words,
               std::byte* packed) const;
};

/// In vectors, for a GEMM of `rows` rows. With few, only a wide panel has enough sums to hide the
/// latency of each.
inline int64_t best_width(const kernels::ProductKernels& kernels, int64_t rows) {
  return rows <= 2 ? kernels.widest : kernels.best_width;
}

/// Most have `best` vectors. Panel i starts at `4 * first_channel` bytes for each word of depth.
std::vector<Panel> divide_into_panels(const kernels::Kernels& kernels, int64_t channels,
                                      int64_t best);

/// Refills `panels`, which allocates nothing if that has the capacity.
void divide_into_panels(const kernels::Kernels& kernels, int64_t channels, int64_t best,
                        std::vector<Panel>& panels);

/// Whether dot products beat one panel, for a depth in stretches of `stretch_words` words.
bool dots_are_quicker(const kernels::Kernels& kernels, int64_t channels, int64_t stretch_words,
                      int64_t depth);
std::vector<Panel> divide_into_dots(const kernels::Kernels& kernels, int64_t channels);

}  // namespace fuselet::cpu
