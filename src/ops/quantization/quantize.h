// Between integers and the real numbers that they stand for. Importers express every quantised
// operator as dequantise, the float operator, quantise. `lower_quantization` then turns such
// sandwiches into integer arithmetic.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// (q, scale, zero point) -> float32 (q - zero point) * scale. The scale is float32, and the zero
/// point of any integer type. Both broadcast to q.
struct Dequantize {
  static constexpr std::string_view name = "Dequantize";
  /// Weights must stay integers until their users have been seen.
  static constexpr bool folds = false;

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] static Values decompose(const Values& inputs);
};

/// (float32 x, scale, zero point) -> round_half_even(x / scale) + zero point, saturated to the
/// zero point's type.
struct Quantize {
  static constexpr std::string_view name = "Quantize";

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] static Values decompose(const Values& inputs);
};

inline Value dequantize(Value q, Value scale, Value zero_point) {
  return emit(Dequantize{}, {q, scale, zero_point});
}
inline Value quantize(Value x, Value scale, Value zero_point) {
  return emit(Quantize{}, {x, scale, zero_point});
}

/// These two take constant parameters, which must have at least one scale.
Value dequantize(Value q, const Quantization& quantization);
Value quantize(Value x, DataType dtype, const Quantization& quantization);

}  // namespace fuselet
