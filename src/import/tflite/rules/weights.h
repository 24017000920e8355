// Products of real numbers with the weights of a TFLite file, in any of its schemes.
#pragma once

#include "import/tflite/operation.h"
#include "ops/dynamic_range.h"

namespace fuselet::tflite {

/// An operand's stored elements, with the quantisation that applies to them.
struct Weights {
  Value stored{};
  Quantization quantization{};

  /// Input `which`. Beside floats, the uint8 of early converters holds signed bytes.
  static Weights of(const Operation& op, size_t which);

  /// Moves the axes while the elements are still integers.
  [[nodiscard]] Weights transposed(const Ints& order) const;
  /// Dequantised, or cast to `dtype`.
  [[nodiscard]] Value real(DataType dtype = DataType::float32) const;
};

/// How floats are quantised to meet the weights of input `which`: not at all, unless those are
/// integers.
DynamicRange dynamic_range(const Operation& op, size_t which, bool asymmetric);

/// A bias of any scheme as a real vector, or null. An integer one is in `units`, the scale of the
/// products, whatever scale the file gives it.
Value real_bias(const Operation& op, size_t which, Quantization units);
/// The scale of the products of inputs `x` and `weights`, if both are quantised.
Quantization product_units(const Operation& op, size_t x, size_t weights);

}  // namespace fuselet::tflite
