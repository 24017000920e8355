#include "import/onnx/halves.h"

#include <algorithm>
#include <array>

#include "ops/math/elementwise.h"

namespace fuselet::onnx {
namespace {

/// From float32 to float16. It leaves the graph if all of its readers widen it again.
struct Narrow {
  static constexpr std::string_view name = "Narrow";

  [[nodiscard]] static Types infer(const Values& inputs) {
    return {{DataType::float16, inputs[0].shape()}};
  }
  [[nodiscard]] static Values decompose(const Values& inputs) {
    return {cast(inputs[0], DataType::float16)};
  }
};

/// The operators whose inputs are not widened. Either their rules must see the original types, or
/// their results need not have the type of their first float input.
constexpr auto mixed_operators = std::to_array<std::string_view>(
    {"Attention", "Bernoulli", "BitCast", "Cast", "CastLike", "Clip", "DequantizeLinear", "EyeLike",
     "LayerNormalization", "LinearAttention", "MelWeightMatrix", "OneHot", "RMSNormalization",
     "RandomNormalLike", "RandomUniformLike", "SimplifiedLayerNormalization"});

}  // namespace

Value widened(Value x) {
  if (!x || x.dtype() != DataType::float16) return x;
  return made_by<Narrow>(x) != nullptr ? x.producer()->inputs[0] : cast(x, DataType::float32);
}

Value narrowed(Value x, DataType dtype) {
  const bool halves = x.dtype() == DataType::float32 && dtype == DataType::float16;
  return halves ? emit(Narrow{}, {x}) : cast(x, dtype);
}

Values lower_in_float32(std::string_view op_type, const Values& inputs,
                        FunctionRef<Values(const Values&)> lower) {
  if (std::ranges::count(mixed_operators, op_type) > 0) return lower(inputs);
  Values wide = inputs;
  for (Value& input : wide) input = widened(input);
  Values outputs = lower(wide);
  const auto first = std::ranges::find_if(inputs, [](Value v) { return v && is_float(v.dtype()); });
  if (first == inputs.end() || first->dtype() != DataType::float16) return outputs;
  for (Value& output : outputs) {
    if (output && output.dtype() == DataType::float32) output = narrowed(output, DataType::float16);
  }
  return outputs;
}

}  // namespace fuselet::onnx
