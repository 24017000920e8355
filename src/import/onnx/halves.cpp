#include "import/onnx/halves.h"

#include <algorithm>
#include <array>

#include "ops/math/elementwise.h"

namespace fuselet::onnx {
namespace {

/// From float32 to 16 bits. It leaves the graph if all of its readers widen it again.
struct Narrow {
  static constexpr std::string_view name = "Narrow";

  DataType dtype = DataType::float16;

  [[nodiscard]] Types infer(const Values& inputs) const { return {{dtype, inputs[0].shape()}}; }
  [[nodiscard]] Values decompose(const Values& inputs) const { return {cast(inputs[0], dtype)}; }
};

/// The operators whose inputs are not widened. Either their rules must see the original types, or
/// their results need not have the type of their first float input.
constexpr auto mixed_operators = std::to_array<std::string_view>({"Attention",
                                                                  "Bernoulli",
                                                                  "BitCast",
                                                                  "Cast",
                                                                  "CastLike",
                                                                  "Clip",
                                                                  "ConcatFromSequence",
                                                                  "DequantizeLinear",
                                                                  "EyeLike",
                                                                  "Identity",
                                                                  "Optional",
                                                                  "OptionalGetElement",
                                                                  "LayerNormalization",
                                                                  "LinearAttention",
                                                                  "MelWeightMatrix",
                                                                  "OneHot",
                                                                  "RMSNormalization",
                                                                  "RandomNormalLike",
                                                                  "RandomUniformLike",
                                                                  "SequenceAt",
                                                                  "SequenceConstruct",
                                                                  "SequenceErase",
                                                                  "SequenceInsert",
                                                                  "SequenceLength",
                                                                  "SimplifiedLayerNormalization",
                                                                  "SplitToSequence"});

}  // namespace

Value widened(Value x) {
  if (!x || !is_16_bit_float(x.dtype())) return x;
  return made_by<Narrow>(x) != nullptr ? x.producer()->inputs[0] : cast(x, DataType::float32);
}

Value narrowed(Value x, DataType dtype) {
  const bool halves = x.dtype() == DataType::float32 && is_16_bit_float(dtype);
  return halves ? emit(Narrow{dtype}, {x}) : cast(x, dtype);
}

Values lower_in_float32(std::string_view op_type, const Values& inputs,
                        FunctionRef<Values(const Values&)> lower) {
  if (std::ranges::count(mixed_operators, op_type) > 0) return lower(inputs);
  Values wide = inputs;
  for (Value& input : wide) input = widened(input);
  Values outputs = lower(wide);
  const auto first = std::ranges::find_if(inputs, [](Value v) { return v && is_float(v.dtype()); });
  if (first == inputs.end() || !is_16_bit_float(first->dtype())) return outputs;
  for (Value& output : outputs) {
    if (output && output.dtype() == DataType::float32) output = narrowed(output, first->dtype());
  }
  return outputs;
}

}  // namespace fuselet::onnx
