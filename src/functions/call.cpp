#include "functions/call.h"

#include <algorithm>

#include "ops/math/activations.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet::functions {

void Call::takes(size_t least, size_t most) const {
  require(count() >= least, "it takes at least {} inputs, not {}", least, count());
  require(count() <= most, "it takes at most {} inputs, not {}", most, count());
}

Value Call::real(size_t index) const {
  const Value x = inputs_[index];
  if (is_quantized(x)) return dequantize(x, x.type().quantization);
  return is_16_bit_float(x.dtype()) ? cast(x, DataType::float32) : x;
}

Value Call::floats(size_t index) const {
  const Value x = real(index);
  require(is_float(x.dtype()), "{} must be floats, or have a quantisation", inputs_[index]);
  return x;
}

Value Call::bias(int64_t channels, int output_axis) const {
  if (count() < 3) return {};
  const Value bias = inputs_[2];
  require(bias.shape() == Shape{channels}, "the bias {} must have the shape [{}]", bias, channels);
  if (!is_integer(bias.dtype()) || is_quantized(bias)) return real(2);
  if (!is_quantized(inputs_[0]) || !is_quantized(inputs_[1])) return bias;
  const std::vector<float>& input_scales = inputs_[0].type().quantization.scales;
  const Quantization& of_weights = inputs_[1].type().quantization;
  require(input_scales.size() == 1 &&
              (of_weights.scales.size() == 1 || of_weights.axis == inputs_[1].axis(output_axis)),
          "the bias {} needs a quantisation of its own: scales may differ only by output channel",
          bias);
  Quantization product{of_weights.scales};
  for (float& scale : product.scales) scale *= input_scales[0];
  product.zero_points.resize(product.scales.size());
  return dequantize(bias, product);
}

Value Call::result(Value y, bool keeps_range) const {
  const auto first = std::ranges::find_if(inputs_, is_quantized);
  if (!output_.scales.empty() || !output_.zero_points.empty()) {
    require(first != inputs_.end() && is_float(y.dtype()),
            "the result's quantisation needs a quantised input and a result of real numbers");
    return quantized(y, first->dtype(), output_);
  }
  if (keeps_range && inputs_[0].type().quantization.scales.size() == 1)
    return quantized(y, inputs_[0].dtype(), inputs_[0].type().quantization);
  const auto narrow = std::ranges::find_if(inputs_, is_16_bit_float, &Value::dtype);
  const bool halves =
      narrow != inputs_.end() && std::ranges::count(inputs_, DataType::float32, &Value::dtype) == 0;
  return halves && is_float(y.dtype()) ? cast(y, narrow->dtype()) : y;
}

Value quantized(Value x, DataType dtype, const Quantization& quantization) {
  require(is_8_bit(dtype) || is_16_bit(dtype),
          "a quantised result must have 8 or 16 bits, not be {}", dtype);
  require(std::ranges::count(quantization.scales, 0.0F) == 0, "a result's scale must not be 0");
  return reinterpret(quantize(cast(x, DataType::float32), dtype, quantization),
                     {dtype, x.shape(), quantization});
}

Value activated(Value x, const Activation& activation) {
  using enum Activation::Kind;
  const Activation::Kind kind = known(activation.kind, gelu, "activation");
  require(kind == none || is_float(x.dtype()) || (kind <= clamp && is_integer(x.dtype())),
          "the activation is not defined on {}", x);
  require(activation.min <= activation.max, "the bounds {} and {} are not in order", activation.min,
          activation.max);
  // clang-format off
  switch (kind) {
    case none: return x;
    case relu: return fuselet::clamp(x, 0, infinity);
    case relu6: return fuselet::clamp(x, 0, 6);
    case clamp: return fuselet::clamp(x, activation.min, activation.max);
    case leaky_relu: return fuselet::leaky_relu(x, scalar_like(x, activation.slope));
    case elu: return fuselet::elu(x);
    case sigmoid: return compute(ScalarOp::sigmoid, {x});
    case tanh: return compute(ScalarOp::tanh, {x});
    case swish: return x * compute(ScalarOp::sigmoid, {x});
    case hard_swish: return fuselet::hard_swish(x);
    default: return fuselet::gelu(x, false);
  }
  // clang-format on
}

}  // namespace fuselet::functions
