// The types of NNAPI's operands.
#pragma once

#include "graph/tensor_type.h"
#include "nnapi/status.h"

namespace fuselet::nnapi {

/// What an operand code means.
struct Kind {
  /// Its letter in the forms of operations: small for a scalar.
  char letter;
  std::string_view name;
  DataType dtype;
  enum Scale : uint8_t { none, optional, symmetric, asymmetric } scale = none;
};

struct OperandType {
  /// Throws unless the type is valid.
  explicit OperandType(const ANeuralNetworksOperandType& given);

  [[nodiscard]] const Kind& kind() const;
  [[nodiscard]] bool is_tensor() const { return kind().name.starts_with("TENSOR"); }
  [[nodiscard]] bool is_quantized() const;
  /// Whether the rank and all dimensions are.
  [[nodiscard]] bool is_known() const;
  [[nodiscard]] TensorType tensor() const { return {kind().dtype, shape}; }
  /// Whether a tensor of that shape can be this operand.
  [[nodiscard]] bool allows(const Shape& actual) const;
  /// This type with what `other` knows of the shape. Throws if they contradict each other.
  [[nodiscard]] OperandType merged(const OperandType& other) const;
  [[nodiscard]] OperandType merged(const Shape& other) const;

  int32_t code;
  /// 0 is unknown, and so is the rank of a tensor with no extents.
  Shape shape;
  /// Empty for a scale of 0.
  Quantization quantization;
};

std::string to_text(const OperandType& type);

/// Throws if there are too many.
Shape shape_from(const uint32_t* dimensions, uint32_t count);

}  // namespace fuselet::nnapi
