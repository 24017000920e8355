#include "ops/quantization/quantize.h"

#include <algorithm>
#include <cmath>

#include "ops/math/elementwise.h"

namespace fuselet {
namespace {

void check_parameters(const Values& inputs) {
  require(inputs[1].dtype() == DataType::float32, "the scale {} must be float32", inputs[1]);
  require(is_integer(inputs[2].dtype()), "the zero point {} must be an integer", inputs[2]);
  for (const Value parameter : {inputs[1], inputs[2]}) {
    require(broadcast_shapes(inputs[0].shape(), parameter.shape()) == inputs[0].shape(),
            "the quantisation parameter {} does not fit {}", parameter, inputs[0]);
  }
}

/// `x` with its scale and zero point as constants.
Values with_parameters(Value x, DataType dtype, const Quantization& quantization) {
  require(!quantization.scales.empty(), "{} has no scale", x);
  ValueType{dtype, x.shape(), quantization}.validate();
  const auto constant = [&](DataType type, const auto& elements) {
    if (std::ranges::count(elements, elements[0]) == std::ssize(elements)) {
      return x.graph().scalar(type, elements[0]);
    }
    Shape shape(x.rank() - quantization.axis, 1);
    shape[0] = std::ssize(elements);
    return x.graph().constant(type, shape, std::vector<double>(elements.begin(), elements.end()));
  };
  return {x, constant(DataType::float32, quantization.scales),
          constant(dtype, quantization.zero_points)};
}

}  // namespace

Types Dequantize::infer(const Values& inputs) {
  require(is_integer(inputs[0].dtype()), "{} cannot be dequantised", inputs[0]);
  check_parameters(inputs);
  return {{DataType::float32, inputs[0].shape()}};
}

Values Dequantize::decompose(const Values& inputs) {
  return {compute(ScalarOp::dequantize, {inputs[0], inputs[2], inputs[1]}, DataType::float32)};
}

Types Quantize::infer(const Values& inputs) {
  require(inputs[0].dtype() == DataType::float32, "{} cannot be quantised", inputs[0]);
  check_parameters(inputs);
  ValueType type{inputs[2].dtype(), inputs[0].shape()};
  const auto is_fixed = [](Value v) { return v.constant() && v.size() == 1; };
  if (is_fixed(inputs[1]) && is_fixed(inputs[2]) && inputs[1].real() > 0 &&
      std::isfinite(inputs[1].real()) && size_of(type.dtype) <= 2) {
    type.quantization = {{static_cast<float>(inputs[1].real())},
                         {static_cast<int32_t>(inputs[2].integer())}};
  }
  return {type};
}

Values Quantize::decompose(const Values& inputs) {
  return {compute(ScalarOp::quantize, {inputs[0] / inputs[1], inputs[2]})};
}

Value dequantize(Value q, const Quantization& quantization) {
  return emit(Dequantize{}, with_parameters(q, q.dtype(), quantization));
}

Value quantize(Value x, DataType dtype, const Quantization& quantization) {
  return emit(Quantize{}, with_parameters(x, dtype, quantization));
}

}  // namespace fuselet
