// The constant operands of a convolution or matrix product, in the terms of the kernels.
#pragma once

#include <optional>

#include "backends/cpu/matchers.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/work.h"

namespace fuselet::cpu {

class Filters {
 public:
  /// What a layer can take beside the plain forms.
  struct Allowed {
    /// Weights whose zero point keeps them from bytes, packed with another.
    bool offset = false;
    bool bfloats = false;
  };

  /// Adds a port to `match` if the input's zero point is computed at run time.
  Filters(const Request& request, Match& match, Allowed allowed);

  [[nodiscard]] bool is_integer() const { return is_integer_; }
  [[nodiscard]] bool converts_weights() const { return element_size_ < 4; }
  [[nodiscard]] bool converts_input() const { return converts_input_; }
  /// Bytes in one element of a word.
  [[nodiscard]] int64_t element_size() const { return element_size_; }
  [[nodiscard]] const kernels::ProductKernels& kernels() const { return *product_kernels_; }
  /// "f32", "bf16", "u8s8", "s8s8" or "i16".
  [[nodiscard]] std::string_view kind() const;

  /// Whether weights that become int16 would each fit a signed byte.
  [[nodiscard]] bool pairs_fit_bytes() const { return pairs_fit_bytes_; }

  /// What each packed weight lacks, which the layer must make up for.
  [[nodiscard]] int offset() const { return offset_; }

  /// Reads the weights while they are being packed.
  class Reader {
   public:
    explicit Reader(const Filters& filters);

    /// The weights of `count` output channels, each in the order of its taps. Valid until the next
    /// call.
    const std::byte* stored(int64_t channel, int64_t count);
    /// Packs the float weights of a panel that starts at `channel`.
    void pack(int64_t channel, const Panel& panel, std::byte* to);
    /// Converts `count` weights from index `first` to elements of words.
    void convert(int64_t channel, int64_t first, int64_t count, std::byte* to);
    /// Converts all weights of some channels, with each run of `length` at the start of `words`
    /// words.
    void convert_runs(int64_t channel, int64_t channels, int64_t length, int64_t words,
                      std::byte* to);
    /// Writes the header. All integer weights must have been converted once.
    void write_header(std::byte* to) const;

   private:
    const Filters& filters_;
    int64_t size_;
    SharedBytes bytes_;
    /// The source may have the output channels last, or each one's taps last.
    bool channels_last_ = false;
    int64_t taps_last_ = 0;
    Buffer turned_;
    /// The output channels that `turned_` holds.
    int64_t first_turned_ = 0;
    int64_t last_turned_ = 0;
    Ints zero_points_;
    kernels::ByteFormat format_;
    std::vector<uint32_t> sums_;
  };

  /// Fetches or makes the packed weights. `layout` digests how `fill` arranges its `bytes` bytes.
  void pack(WeightCache& cache, ScratchLayout& scratch, Digest layout, int64_t bytes,
            FunctionRef<void(Reader&, std::byte*)> fill);
  [[nodiscard]] const std::byte* packed() const { return packed_.get() + header_bytes(); }

  /// What the input's zero point implies for one piece of work.
  struct Start {
    /// For each channel, where its sum starts.
    const std::byte* bias;
    kernels::ByteFormat input;
  };
  [[nodiscard]] Start start(const Work& work) const;

 private:
  /// The bias, and then the sum of each channel's weights.
  [[nodiscard]] int64_t header_bytes() const { return 2 * padded_channels_ * 4; }

  /// Valid until the weights are packed.
  const Node* node_;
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
};

}  // namespace fuselet::cpu
