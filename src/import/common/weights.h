// Reads the weights and the bias of a product as real numbers, however they are quantised.
#pragma once

#include "import/common/operand_view.h"
#include "ops/quantization/dynamic_range.h"

namespace fuselet {

/// An operand's stored elements, with the quantisation that applies to them.
struct Weights {
  Value stored{};
  Quantization quantization{};

  /// Reads input `which`. Early TFLite converters declare the signed bytes of a float operator's
  /// weights as uint8, and those become int8 here.
  static Weights of(const OperandView& op, size_t which);

  /// Moves the axes while the elements are still integers.
  [[nodiscard]] Weights transposed(const Ints& order) const;
  /// Dequantised, or cast to `dtype`.
  [[nodiscard]] Value real(DataType dtype = DataType::float32) const;
};

/// How floats are quantised to meet the weights of input `which`: not at all, unless those are
/// integers.
DynamicRange dynamic_range(const OperandView& op, size_t which, bool asymmetric);

/// Input `which` as a vector of real numbers, or null if it is omitted. An integer bias counts in
/// `units`, whatever scale it declares. A float one is cast to `dtype`.
Value real_bias(const OperandView& op, size_t which, Quantization units, DataType dtype);
/// As above, with the type of input 0 if that is a float, and otherwise float32.
Value real_bias(const OperandView& op, size_t which, Quantization units);
/// The scale of the products of inputs `x` and `weights`, if both are quantised.
Quantization product_units(const OperandView& op, size_t x, size_t weights);

}  // namespace fuselet
