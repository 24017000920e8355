#include "nnapi/operation.h"

#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet::nnapi {

size_t Operation::integers_from(size_t first) const {
  size_t end = first;
  while (end < input_count() && input(end).code == ANEURALNETWORKS_INT32) ++end;
  return end - first;
}

Value Operation::to_real(size_t which, Value stored) const {
  const OperandEntry::Lifetime lifetime = network_.operands[entry_.inputs[which]].lifetime;
  // A caller may say true with any byte but 0.
  if (stored.dtype() == DataType::boolean &&
      (lifetime == OperandEntry::input || lifetime == OperandEntry::constant))
    return cast(reinterpret(stored, {DataType::uint8, stored.shape()}), DataType::boolean);
  return is_float(stored.dtype()) ? cast(stored, DataType::float32)
                                  : OperandView::to_real(which, stored);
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
  return is_float(y.dtype()) && is_quantized(type)
             ? quantize(cast(y, DataType::float32), type.dtype, type.quantization)
             : cast(y, type.dtype);
}

void Operation::require_quantization(float scale, int32_t zero_point) const {
  if (output().dtype == DataType::int8) zero_point -= 128;
  require(!is_quantized(output()) || output().quantization == Quantization{{scale}, {zero_point}},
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
