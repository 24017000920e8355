// One use of a public operation: its operands as real numbers, and the way back to the result's
// type.
#pragma once

#include <fuselet/operations.h>

#include "graph/graph.h"

namespace fuselet::functions {

class Call {
 public:
  Call(const Values& inputs, const Quantization& output) : inputs_(inputs), output_(output) {}

  void takes(size_t least, size_t most) const;
  [[nodiscard]] size_t count() const { return inputs_.size(); }
  /// As it is stored.
  Value operator[](size_t index) const { return inputs_[index]; }
  [[nodiscard]] const Quantization& output() const { return output_; }

  /// Dequantised or widened to float32, if it is quantised or float16.
  [[nodiscard]] Value real(size_t index) const;
  /// An input as floats. Integers without a quantisation are an error.
  [[nodiscard]] Value floats(size_t index) const;
  /// The third input, or null. An int32 one is in the product of the first two's scales. Several of
  /// the second's must then lie along its `output_axis`.
  [[nodiscard]] Value bias(int64_t channels, int output_axis) const;

  /// With `keeps_range`, the first input's quantisation serves where none is given.
  [[nodiscard]] Value result(Value y, bool keeps_range = false) const;

 private:
  const Values& inputs_;
  const Quantization& output_;
};

inline bool is_quantized(Value x) { return !x.type().quantization.scales.empty(); }

Value quantized(Value x, DataType dtype, const Quantization& quantization);
Value activated(Value x, const Activation& activation);

/// For a number that a caller has cast to an enumeration.
template <class Enum>
Enum known(Enum value, Enum last, std::string_view what) {
  require(value <= last, "there is no {} {}", what, static_cast<int>(value));
  return value;
}

Value lowered(const Conv2d& op, const Call& call);
Value lowered(const TransposedConv2d& op, const Call& call);
Value lowered(const DepthwiseConv2d& op, const Call& call);
Value lowered(const Conv3d& op, const Call& call);
Value lowered(const Pool2d& op, const Call& call);
Value lowered(const Pool3d& op, const Call& call);
Value lowered(const Resize& op, const Call& call);

Value lowered(const WarpAffine& op, const Call& call);
Value lowered(const Slice& op, const Call& call);
Value lowered(const Pad& op, const Call& call);
Value lowered(const TopK& op, const Call& call);
Value lowered(const Gather& op, const Call& call);
Value lowered(const NonMaxSuppression& op, const Call& call);
Value lowered(const Fft1d& op, const Call& call);
Value lowered(const Fft2d& op, const Call& call);

}  // namespace fuselet::functions
