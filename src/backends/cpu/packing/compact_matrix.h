// A constant matrix in the narrow panels of kernels/compact.h. A product and a gather that read the
// same matrix, as tied embeddings do, share one copy.
#pragma once

#include <optional>

#include "backends/cpu/cpu_backend.h"
#include "kernels/compact.h"
#include "ops/quantization/blocks.h"

namespace fuselet::cpu {

class CompactMatrix {
 public:
  /// From inputs 1 to 3 of a node. Empty unless they are constant, in blocks that are worth it.
  static std::optional<CompactMatrix> of_blocks(const kernels::Kernels& kernels,
                                                const BlockRows& rows, const Values& inputs);
  /// Empty unless 16 bits hold all the floats exactly. That goes for the weights of most language
  /// models, even in a file of float32. Without `has_channels_first`, its columns are the channels.
  static std::optional<CompactMatrix> of_floats(const kernels::Kernels& kernels, Value matrix,
                                                bool has_channels_first);

  [[nodiscard]] int64_t channels() const { return channels_; }
  [[nodiscard]] int64_t panel_channels() const { return kernels::compact_width * kernels_->lanes; }
  [[nodiscard]] int64_t panel_count() const { return ceil_div(channels_, panel_channels()); }
  /// "f16", "bf16", or "q" and the bits.
  [[nodiscard]] std::string kind() const;
  /// Equal for matrices that share their panels.
  [[nodiscard]] Digest key() const;

  /// The formats of the scales and zero points, and so the offsets, are only known once it is
  /// packed.
  [[nodiscard]] const kernels::CompactLayout& layout() const { return layout_; }

  void pack(WeightCache& cache);
  [[nodiscard]] const std::byte* panel(int64_t index) const {
    return packed_.get() + header_bytes + index * layout_.panel_bytes;
  }
  /// Writes one channel's weights as floats.
  void read_channel(int64_t channel, float* to) const;

 private:
  /// The packed weights start with their layout, and the panels follow.
  static constexpr int64_t header_bytes = 4 * buffer_alignment;
  static_assert(sizeof(kernels::CompactLayout) <= header_bytes);

  CompactMatrix(const kernels::Kernels& kernels, int64_t channels)
      : kernels_(&kernels), channels_(channels) {}

  [[nodiscard]] Buffer pack_floats() const;
  [[nodiscard]] Buffer pack_blocks() const;
  [[nodiscard]] Buffer with_room(const kernels::CompactLayout& layout) const;

  const kernels::Kernels* kernels_;
  int64_t channels_;
  kernels::CompactLayout layout_;
  SharedBytes packed_;

  // The sources, until they are packed.
  ConstantPtr elements_;
  ConstantPtr scales_;
  /// Null if they do not vary.
  ConstantPtr zero_points_;
  /// Of integers: the elements from one channel to the next.
  int64_t pitch_ = 0;
  bool is_signed_ = false;
  bool has_channels_first_ = true;
};

/// The weights of a `MatMul` of floats, if they are to stay 16 bits wide.
std::optional<CompactMatrix> narrow_weights(const Node& node, const CpuTarget& target);

}  // namespace fuselet::cpu
