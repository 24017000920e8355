// The types of NNAPI's operands.
#pragma once

#include "graph/tensor_type.h"
#include "nnapi/status.h"

namespace fuselet::nnapi {

/// What an operand code means.
struct Kind {
  std::string_view name;
  DataType dtype;
  enum Scale : uint8_t { none, optional, symmetric, asymmetric } scale = none;
};

/// An extent of 0 is unknown, and so is the rank of a tensor that has no extents. The quantisation
/// is empty if the scale is 0.
struct OperandType : TensorType {
  /// Throws unless the type is valid.
  explicit OperandType(const ANeuralNetworksOperandType& given);

  [[nodiscard]] const Kind& kind() const;
  [[nodiscard]] bool is_tensor() const { return kind().name.starts_with("TENSOR"); }
  /// Whether the rank and all extents are known.
  [[nodiscard]] bool is_known() const;
  /// The type of its stored elements, without the quantisation.
  [[nodiscard]] TensorType tensor() const { return {dtype, shape}; }
  /// Whether a tensor of that shape can be this operand.
  [[nodiscard]] bool allows(const Shape& actual) const;
  /// This type with what `other` knows of the shape. Throws if they contradict each other.
  [[nodiscard]] OperandType merged(const OperandType& other) const;
  [[nodiscard]] OperandType merged(const Shape& other) const;

  int32_t code;
};

std::string to_text(const OperandType& type);

/// Throws if the rank is past the limit.
Shape shape_from(const uint32_t* dimensions, uint32_t count);

}  // namespace fuselet::nnapi
