#include "ops/quantization/narrow_types.h"

#include "graph/folding.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"

namespace fuselet {

Types WidenIntegers::infer(const Values& inputs) const {
  require(inputs[0].dtype() == DataType::uint8 && inputs[0].size() * 8 >= count * bits,
          "{} does not hold {} integers of {} bits", inputs[0], count, bits);
  return {{dtype, {count}}};
}

void WidenIntegers::reference(Inputs inputs, Outputs outputs) const {
  const int sign = dtype == DataType::int8 ? 1 << (bits - 1) : 0;
  const int mask = (1 << bits) - 1;
  const auto* from = inputs[0].as<uint8_t>();
  auto* to = outputs[0].as<uint8_t>();
  for (int64_t bit = 0, end = outputs[0].size() * bits; bit < end; bit += bits)
    *to++ = static_cast<uint8_t>(((from[bit >> 3] >> (bit & 7) & mask) ^ sign) - sign);
}

TensorType narrow_storage(int64_t count, int bits) {
  return bits == 16 ? TensorType{DataType::bfloat16, {count}}
                    : TensorType{DataType::uint8, {ceil_div(count * bits, 8)}};
}

ConstantPtr widened_constant(ConstantPtr stored, DataType dtype, int64_t count, int bits) {
  const ScalarProgram cast{{{.type = DataType::bfloat16}, {.op = ScalarOp::cast}}};
  return deferred({bits == 16 ? Operator(Elementwise{cast}) : WidenIntegers{bits, dtype, count},
                   {narrow_storage(count, bits)},
                   {std::move(stored)},
                   {{dtype, {count}}}});
}

Value bit_fields(Value bytes, int64_t bits) {
  require(bytes.dtype() == DataType::uint8, "{} must be bytes", bytes);
  require(bits == 2 || bits == 4 || bits == 8, "bits = {} is not supported", bits);
  if (bits == 8) return bytes;
  Extents shape = bytes.shape();
  shape[bytes.axis(-1)] *= 8 / bits;
  const WidenIntegers op{static_cast<int>(bits), DataType::uint8, element_count(shape)};
  return reshape(emit(op, {reshape(bytes, {bytes.size()})}), shape);
}

int stored_bits(Value integers) {
  for (const Constant* source = integers.constant().get(); source != nullptr;) {
    if (const auto* op = evaluated_by<WidenIntegers>(*source)) return op->bits;
    const bool is_moved = evaluated_by<StridedCopy>(*source) != nullptr;
    source = is_moved ? source->evaluation()->inputs[0].get() : nullptr;
  }
  return 8 * static_cast<int>(size_of(integers.dtype()));
}

const Constant* narrow_source(const Constant& floats) {
  const auto* op = evaluated_by<Elementwise>(floats);
  const bool widens =
      op != nullptr && (op->widens(DataType::float16) || op->widens(DataType::bfloat16));
  return widens ? floats.evaluation()->inputs[0].get() : nullptr;
}

ConstantPtr transposed_source(Value matrix) {
  const Constant& constant = *matrix.constant();
  const auto* copy = evaluated_by<StridedCopy>(constant);
  if (copy == nullptr) return nullptr;
  const TensorType& source = constant.evaluation()->input_types[0];
  const bool swaps = copy->offset == 0 && source.dtype == matrix.dtype() &&
                     source.size() == matrix.size() && copy->extents == matrix.shape() &&
                     copy->strides == Extents{1, matrix.extent(0)};
  return swaps ? constant.evaluation()->inputs[0] : nullptr;
}

}  // namespace fuselet
