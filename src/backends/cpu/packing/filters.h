// The weights and bias of a convolution or matrix product, in the terms of the kernels.
#pragma once

#include <functional>
#include <memory_resource>
#include <optional>

#include "backends/cpu/layers/work.h"
#include "backends/cpu/matchers.h"
#include "backends/cpu/packing/panels.h"

namespace fuselet::cpu {

/// The kernels on bf16 or fp16 for a GEMM of floats with so many input channels in a group. Null if
/// it should multiply in fp32.
const kernels::ProductKernels* short_float_kernels(const CpuTarget& target, int64_t channels);

class Filters {
 public:
  /// What a layer can take beside the plain forms.
  struct Allowed {
    /// Weights whose zero point keeps them from bytes, packed with another.
    bool offset = false;
    const kernels::ProductKernels* short_floats = nullptr;
    bool small_quads = false;
    bool twin_quads = false;
  };

  /// Adds a port to `coverage` for each of the weights, the bias and the input's zero point that is
  /// not constant.
  Filters(const Request& request, Coverage& coverage, Allowed allowed);

  /// Whether the weights or the bias only come with each run, and are packed then.
  [[nodiscard]] bool is_late() const { return weights_.port || bias_.port; }
  [[nodiscard]] bool is_integer() const { return is_integer_; }
  [[nodiscard]] bool converts_weights() const { return element_size_ < 4; }
  [[nodiscard]] bool converts_input() const { return converts_input_; }
  /// Bytes in one element of a word.
  [[nodiscard]] int64_t element_size() const { return element_size_; }
  [[nodiscard]] const kernels::ProductKernels& kernels() const { return *product_kernels_; }
  /// "f32", "bf16", "f16", "u8s8", "s8s8" or "i16".
  [[nodiscard]] std::string_view kind() const;

  /// Whether weights that become int16 would each fit a signed byte.
  [[nodiscard]] bool pairs_fit_bytes() const { return pairs_fit_bytes_; }

  /// Whether the panels are those of `twin_quads`.
  [[nodiscard]] bool has_excess() const { return product_kernels_->split_twin != nullptr; }
  /// What each packed weight lacks, which the layer must make up for.
  [[nodiscard]] int offset() const { return offset_; }

  /// Reads the weights while they are being packed.
  class Reader {
   public:
    Reader(const Filters& filters, const std::byte* weights, std::pmr::memory_resource* memory);

    /// For what packing needs meanwhile: in all, no more than the packed weights take.
    [[nodiscard]] std::pmr::memory_resource* memory() const {
      return sums_.get_allocator().resource();
    }

    /// The weights of `count` output channels, each in the order of its taps. Valid until the next
    /// call.
    const std::byte* stored(int64_t channel, int64_t count);
    /// Packs the float weights of a panel that starts at `channel`.
    void pack(int64_t channel, const Panel& panel, std::byte* to);
    /// Converts `count` weights from index `first` to elements of words.
    void convert(int64_t channel, int64_t first, int64_t count, std::byte* to);
    /// Converts all weights of some channels, with each stretch of `length` at the start of `words`
    /// words.
    void convert_stretches(int64_t channel, int64_t channels, int64_t length, int64_t words,
                           std::byte* to);
    /// Writes the header from the `given` bias, which may be null. All integer weights must have
    /// been converted once.
    void write_header(const std::byte* given, std::byte* to) const;

    /// Bytes whose number only packing shows. They come to lie after the others.
    std::vector<std::byte> appendix;

   private:
    const Filters& filters_;
    const std::byte* bytes_;
    std::pmr::vector<std::byte> turned_;
    /// The output channels that `turned_` holds.
    int64_t first_turned_ = 0;
    int64_t last_turned_ = 0;
    std::pmr::vector<uint32_t> sums_;
  };
  using Fill = std::function<void(Reader&, std::byte*)>;

  /// Fetches or makes the packed weights. `layout` digests how `fill` arranges its `bytes` bytes.
  void pack(WeightCache& cache, Digest layout, int64_t bytes, Fill fill);
  /// Before `pack`, for a layer that needs the weights as they are now and then. Those in a file
  /// take no memory until that happens.
  void keep_source(WeightCache& cache);
  /// Reads those, with `memory` of `reader_bytes`.
  [[nodiscard]] Reader source(std::pmr::memory_resource* memory) const {
    return {*this, source_.get(), memory};
  }
  [[nodiscard]] int64_t reader_bytes() const {
    return channels_turned * depth_ * size_ + channels_ * 4 + buffer_alignment;
  }
  void lay_out(ScratchLayout& scratch);
  /// For late ones, before each run's work. They go to the shared scratch.
  void pack_now(const StepContext& context) const;
  [[nodiscard]] const std::byte* packed(const Work& work) const {
    return header(work) + header_bytes();
  }

  /// What the input's zero point implies for one task.
  struct Start {
    /// For each channel, where its sum starts.
    const std::byte* bias;
    kernels::ByteFormat input;
  };
  [[nodiscard]] Start start(const Work& work) const;

 private:
  /// At a time, where the weights must be transposed.
  static constexpr int64_t channels_turned = 64;

  /// From a port, or from a constant. Late filters hold a constant's bytes.
  struct Source {
    std::optional<size_t> port;
    SharedBytes bytes;
  };

  /// The constant to read, which may lie behind a transposition that packing absorbs.
  const Constant* find_arrangement();
  /// Whether all weights, less a zero point in the middle of their range, are `small_weight`s.
  [[nodiscard]] bool are_small() const;
  /// Whether a sample of them says that `twin_quads` would leave little excess.
  [[nodiscard]] bool are_mostly_tiny() const;
  [[nodiscard]] const std::byte* header(const Work& work) const {
    return packed_ ? packed_.get() : work.shared_scratch;
  }
  /// The bias, and then the sum of each channel's weights.
  [[nodiscard]] int64_t header_bytes() const { return 2 * padded_channels_ * 4; }

  /// Valid until the weights are packed.
  const Node* node_;
  const Constant* constant_ = nullptr;
  const kernels::Kernels& kernels_;
  const kernels::ProductKernels* product_kernels_;
  int64_t element_size_ = 4;
  bool is_integer_ = false;
  bool converts_input_ = false;
  bool pairs_fit_bytes_ = false;
  int offset_ = 0;
  int64_t channels_;
  int64_t padded_channels_;
  int64_t depth_;
  kernels::ByteFormat input_{};
  std::optional<size_t> zero_point_port_;
  int64_t bias_scratch_ = 0;
  SharedBytes packed_;
  SharedBytes source_;

  Source weights_;
  Source bias_;
  /// Bytes in a weight as it is given.
  int64_t size_;
  /// They may have the output channels last, or each one's taps last.
  bool channels_last_;
  int64_t taps_last_ = 0;
  Ints zero_points_;
  kernels::ByteFormat format_{};
  /// For late filters: how they are packed, and where in the shared scratch they end.
  Fill fill_;
  int64_t packed_end_ = 0;
  int64_t spare_bytes_ = 0;
};

}  // namespace fuselet::cpu
