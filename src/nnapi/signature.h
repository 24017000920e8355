// The operands that an operation takes and gives, as data. A model's operations are checked against
// their signatures when they are added.
#pragma once

#include <variant>
#include <vector>

#include "nnapi/network.h"

namespace fuselet::nnapi {

/// A set of operand codes.
struct TypeSet {
  uint32_t bits = 0;

  static constexpr TypeSet of(int32_t code) { return {1U << code}; }
  constexpr TypeSet operator|(TypeSet other) const { return {bits | other.bits}; }
  [[nodiscard]] constexpr bool contains(int32_t code) const { return (bits >> code & 1) != 0; }
};

namespace types {

inline constexpr auto bool_scalar = TypeSet::of(ANEURALNETWORKS_BOOL);
inline constexpr auto int32_scalar = TypeSet::of(ANEURALNETWORKS_INT32);
inline constexpr auto float32_scalar = TypeSet::of(ANEURALNETWORKS_FLOAT32);
inline constexpr auto float16_scalar = TypeSet::of(ANEURALNETWORKS_FLOAT16);
inline constexpr auto model = TypeSet::of(ANEURALNETWORKS_MODEL);
inline constexpr TypeSet any_but_model{~model.bits};

// All others are tensors.
inline constexpr auto bool8 = TypeSet::of(ANEURALNETWORKS_TENSOR_BOOL8);
inline constexpr auto int32 = TypeSet::of(ANEURALNETWORKS_TENSOR_INT32);
inline constexpr auto float32 = TypeSet::of(ANEURALNETWORKS_TENSOR_FLOAT32);
inline constexpr auto float16 = TypeSet::of(ANEURALNETWORKS_TENSOR_FLOAT16);
inline constexpr auto quant8_unsigned = TypeSet::of(ANEURALNETWORKS_TENSOR_QUANT8_ASYMM);
inline constexpr auto quant8_signed = TypeSet::of(ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED);
inline constexpr auto quant8_symmetric = TypeSet::of(ANEURALNETWORKS_TENSOR_QUANT8_SYMM);
inline constexpr auto quant8_per_channel =
    TypeSet::of(ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL);
inline constexpr auto quant16_unsigned = TypeSet::of(ANEURALNETWORKS_TENSOR_QUANT16_ASYMM);
inline constexpr auto quant16_symmetric = TypeSet::of(ANEURALNETWORKS_TENSOR_QUANT16_SYMM);

inline constexpr auto floats = float32 | float16;
inline constexpr auto quant8 = quant8_unsigned | quant8_signed;

/// Most operations work on one of several tensor types, which we call their main type. These types
/// follow from that one.
enum Dependent : uint8_t {
  main,
  /// The main type, with the scale and zero point of the first operand that is `main`.
  main_same_scale,
  /// FLOAT16 if the main type is TENSOR_FLOAT16, and otherwise FLOAT32.
  float_scalar,
  /// As `float_scalar` if the main type is a float, and otherwise INT32.
  element_scalar,
  /// The main type. If that is quantised, TENSOR_QUANT8_SYMM_PER_CHANNEL is allowed too.
  filter,
  /// The main type if that is a float, and otherwise TENSOR_INT32.
  bias,
  /// The main type if that is a float, and otherwise TENSOR_QUANT16_ASYMM.
  boxes,
  /// The main type if that is a float, and otherwise TENSOR_QUANT16_SYMM.
  anchors,
};

}  // namespace types

struct Repeats {
  size_t least = 1;
  bool is_unbounded = false;
};

constexpr Repeats times(size_t count) { return {.least = count}; }
inline constexpr Repeats one_or_more{.is_unbounded = true};

/// One operand, or several consecutive ones of the same type, as in
/// `{"strides", types::int32_scalar, times(2)}`.
struct Parameter {
  std::string_view name;
  std::variant<TypeSet, types::Dependent> type;
  Repeats repeats{};
};

using Parameters = std::vector<Parameter>;

/// A list of operands may end before any of its trailing parameters.
struct Signature {
  Parameters inputs{};
  Parameters trailing_inputs{};
  Parameters outputs{};
  Parameters trailing_outputs{};
};

// Parameters that many operations have.
inline constexpr Parameter main_input{"input", types::main};
inline constexpr Parameter main_output{"output", types::main};
inline constexpr Parameter same_scale_output{"output", types::main_same_scale};
inline constexpr Parameter axis_input{"axis", types::int32_scalar};
inline constexpr Parameter activation_input{"activation", types::int32_scalar};
inline constexpr Parameter layout_input{"channels first", types::bool_scalar};

/// Throws unless the operands fit one of the signatures of the operation's rule.
void check_signature(const Network& network, const OperationEntry& operation);

}  // namespace fuselet::nnapi
