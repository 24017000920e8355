// The element-wise nodes that a layer absorbs. What `Finish` can express happens in registers, and
// the rest runs on each tile while that is in the first-level cache.
#pragma once

#include "backends/cpu/elementwise/row_program.h"

namespace fuselet::cpu {

class Epilogue {
 public:
  /// What the layer can apply: a `Finish` in its kernel, a program through `produce`, or both.
  enum class Kind : uint8_t { none, program_only, finish_only, both };

  /// Appends the nodes that it absorbs to `coverage`, with a port for each of their other operands.
  Epilogue(const Request& request, Kind kind, Coverage& coverage);

  [[nodiscard]] Value output() const { return output_; }
  /// For the kernel's name.
  [[nodiscard]] const std::string& description() const { return description_; }
  /// The port of a residual that is read before the output is written, and never after.
  [[nodiscard]] std::optional<size_t> overwritable_port() const {
    return program_ || padding_ != nullptr ? std::nullopt : residual_;
  }
  [[nodiscard]] int64_t cycles() const;
  [[nodiscard]] bool has_program() const { return program_.has_value(); }
  /// Bytes in an element that the kernel writes.
  [[nodiscard]] int64_t raw_size() const { return raw_size_; }

  void bind(const Binding& binding);
  /// `widest` is the most channels that one call of `produce` covers.
  void lay_out(int64_t widest, ScratchLayout& scratch, int64_t granule = 24);

  /// Makes a block of the output. `kernel(finish, output, stride, offset, count)` must compute
  /// `count` pixels from `pixel + offset`, and set the bias. Offsets are multiples of the granule.
  template <class Kernel>
  void produce(const Work& work, int64_t pixel, int64_t pixels, int64_t channel, int64_t channels,
               const Kernel& kernel) const {
    if (!program_) {
      return kernel(finish(work, pixel, channel), work.output.at(pixel) + channel * output_size_,
                    work.output.stride, 0, pixels);
    }
    for (int64_t offset = 0; offset < pixels;) {
      const int64_t count = pixels - offset < chunk_ * 3 / 2 ? pixels - offset : chunk_;
      kernel(finish(work, pixel + offset, channel), work.scratch + tile_, channels * raw_size_,
             offset, count);
      program_->run(work, {work.scratch + tile_, channels * raw_size_, pixel + offset},
                    work.output.from_byte(channel * output_size_), pixel + offset, count, channel,
                    channels);
      offset += count;
    }
  }

  /// For the output from a pixel and a channel. It lacks the bias.
  [[nodiscard]] kernels::Finish finish(const Work& work, int64_t pixel, int64_t channel) const {
    kernels::Finish finish = finish_;
    if (!factors_.empty()) finish.factors = factors_.data() + channel;
    if (residual_) {
      finish.residual_channels -= channel;
      finish.residual_stride = work.operands[*residual_].pitch * 4;
      finish.residual =
          work.operands[*residual_].data + pixel * finish.residual_stride + channel * 4;
    }
    return finish;
  }

 private:
  /// The first value is the layer's result, and the others are the remaining inputs of `program`.
  bool adopt(const ScalarProgram& program, const Values& values, Kind kind, const Request& request,
             Coverage& coverage);
  int absorb_float_steps(const ScalarProgram& program, const Values& values, Value& residual);
  int absorb_integer_steps(const ScalarProgram& program, const Values& values);
  bool set_factors(const Instruction& factor, const Values& values);

  /// Valid while the graph is.
  Value output_;
  std::string description_;
  BoundExtent elements_;
  BoundExtent pixels_;
  BoundExtent residual_channels_;
  /// Bytes in an element of the output.
  int64_t output_size_ = 0;
  int64_t raw_size_ = 0;

  kernels::Finish finish_;
  std::vector<float> factors_;
  std::optional<size_t> residual_;
  /// The node that adds channels of zeros to the residual, if the epilogue covers one.
  const Node* padding_ = nullptr;

  std::optional<RowProgram> program_;
  int64_t chunk_ = 0;
  /// The offset in the scratch.
  int64_t tile_ = 0;
};

/// The elements after an array per channel that kernels may read.
inline constexpr int64_t channel_slack = 64;
alignas(buffer_alignment) inline constexpr std::array<int32_t, channel_slack> no_bias{};

}  // namespace fuselet::cpu
