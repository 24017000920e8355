// Products of floats with 8-bit weights, for which each run quantises the floats to int8. Each row
// or image gets the scale that its own range needs.
#pragma once

#include "ops/layers/product.h"

namespace fuselet {

enum class DynamicRange : uint8_t {
  none,        ///< The floats stay as they are.
  symmetric,   ///< The greatest magnitude becomes 127.
  asymmetric,  ///< The range, with 0 in it, becomes [-128, 127].
};

/// (x) -> the float32 scale and the uint8 zero point with which all of x, and 0, fit a byte.
struct RangeParameters {
  static constexpr std::string_view name = "RangeParameters";

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] static Values decompose(const Values& inputs);
};

/// The weights are real numbers, which `lower_quantization` takes back to their integers. The bias
/// may be left out.
Value matmul(Value x, Value weights, Value bias, const MatMul& op, DynamicRange range);
Value conv(Value x, Value weights, Value bias, const Conv& op, DynamicRange range);

}  // namespace fuselet
