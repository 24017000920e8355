#include "nnapi/operation.h"

#include "ops/elementwise.h"
#include "ops/quantize.h"
#include "ops/view.h"

namespace fuselet::nnapi {

Value Operation::operator[](size_t which) const {
  require(has(which), "input {} is omitted, but is needed", which);
  return inputs_[which];
}

Value Operation::of_rank(size_t which, int rank) const {
  const Value x = (*this)[which];
  require(x.rank() == rank, "input {} is {}, but must have {} dimensions", which, x.type(), rank);
  return x;
}

size_t Operation::integers_from(size_t first) const {
  size_t end = first;
  while (end < input_count() && input(end).code == ANEURALNETWORKS_INT32) ++end;
  return end - first;
}

Value Operation::real(size_t which, Value moved) const {
  if (input(which).is_quantized()) return dequantize(moved, input(which).quantization);
  const OperandEntry::Lifetime lifetime = network_.operands[entry_.inputs[which]].lifetime;
  // A caller may say true with any byte but 0.
  if (moved.dtype() == DataType::boolean &&
      (lifetime == OperandEntry::input || lifetime == OperandEntry::constant))
    return cast(reinterpret(moved, {DataType::uint8, moved.shape()}), DataType::boolean);
  return is_float(moved.dtype()) ? cast(moved, DataType::float32) : moved;
}

Value Operation::like_output(size_t which) const {
  const bool differ = output().is_quantized() && input(which).quantization != output().quantization;
  return differ ? store(real(which)) : (*this)[which];
}

Value Operation::zero() const {
  return graph_.scalar(output().kind().dtype,
                       output().is_quantized() ? output().quantization.zero_points[0] : 0);
}

Value Operation::activate(Value y, size_t which) const {
  const int64_t code = (*this)[which].integer();
  if (code == ANEURALNETWORKS_FUSED_NONE) return y;
  require(is_float(y.dtype()), "integers cannot have a fused activation");
  if (code == ANEURALNETWORKS_FUSED_RELU) return clamp(y, 0, infinity);
  if (code == ANEURALNETWORKS_FUSED_RELU1) return clamp(y, -1, 1);
  require(code == ANEURALNETWORKS_FUSED_RELU6, "there is no fused activation {}", code);
  return clamp(y, 0, 6);
}

Value Operation::store(Value y, size_t which) const {
  const OperandType& type = output(which);
  return is_float(y.dtype()) && type.is_quantized()
             ? quantize(cast(y, DataType::float32), type.kind().dtype, type.quantization)
             : cast(y, type.kind().dtype);
}

void Operation::require_quantization(float scale, int32_t zero_point) const {
  if (output().kind().dtype == DataType::int8) zero_point -= 128;
  require(!output().is_quantized() || output().quantization == Quantization{{scale}, {zero_point}},
          "the output is {}, but must have the scale {} and the zero point {}", output(), scale,
          zero_point);
}

Value ImageLayout::stored(size_t which) const {
  return move_axis(op_.of_rank(which, 4), channels_first_ ? 1 : 3, 3);
}

Value ImageLayout::result(Value y) const {
  return move_axis(op_.store(y), 3, channels_first_ ? 1 : 3);
}

}  // namespace fuselet::nnapi
