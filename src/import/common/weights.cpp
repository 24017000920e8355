#include "import/common/weights.h"

#include <algorithm>

#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet {
namespace {

/// Whether a float operator has quantised weights, which TFLite calls hybrid.
bool is_hybrid(const OperandView& op, size_t weights) {
  return is_float(op.output().dtype) && is_quantized(op.input(weights)) &&
         !is_quantized(op.input(0));
}

}  // namespace

Weights Weights::of(const OperandView& op, size_t which) {
  Weights weights{op[which], op.input(which).quantization};
  if (is_hybrid(op, which) && weights.stored.dtype() == DataType::uint8) {
    weights.stored = reinterpret(weights.stored, {DataType::int8, weights.stored.shape()});
    std::ranges::fill(weights.quantization.zero_points, 0);
  }
  return weights;
}

Weights Weights::transposed(const Ints& order) const {
  Weights moved{transpose(stored, order), quantization};
  moved.quantization.axis = static_cast<int>(inverse(order)[stored.axis(quantization.axis)]);
  return moved;
}

Value Weights::real(DataType dtype) const {
  if (!quantization.scales.empty()) return dequantize(stored, quantization);
  return is_float(stored.dtype()) && is_float(dtype) ? cast(stored, dtype) : stored;
}

DynamicRange dynamic_range(const OperandView& op, size_t which, bool asymmetric) {
  if (!is_hybrid(op, which)) return DynamicRange::none;
  return asymmetric ? DynamicRange::asymmetric : DynamicRange::symmetric;
}

Quantization product_units(const OperandView& op, size_t x, size_t weights) {
  const TensorType& first = op.input(x);
  const TensorType& second = op.input(weights);
  if (!is_quantized(first) || !is_quantized(second)) return {};
  require(first.quantization.scales.size() == 1, "the input {} must have one scale", op[x]);
  Quantization units{.scales = second.quantization.scales};
  for (float& scale : units.scales) scale *= first.quantization.scales[0];
  units.zero_points.resize(units.scales.size());
  return units;
}

Value real_bias(const OperandView& op, size_t which, Quantization units, DataType dtype) {
  if (!op.has(which)) return {};
  const Value bias = reshape(op[which], {op[which].size()});
  return Weights{bias, is_float(bias.dtype()) ? Quantization{} : std::move(units)}.real(dtype);
}

Value real_bias(const OperandView& op, size_t which, Quantization units) {
  const DataType x = op.input(0).dtype;
  return real_bias(op, which, std::move(units), is_float(x) ? x : DataType::float32);
}

}  // namespace fuselet
