// The one description of element-wise work, which every backend runs in its own way.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "base/sizes.h"

namespace fuselet {

/// Arguments and result share one type, unless said otherwise. Integer arithmetic wraps, and
/// integer division by zero gives 0.
enum class ScalarOp : uint8_t {
  input,     ///< The operand that `integer` numbers.
  constant,  ///< `real` or `integer`, by the type.

  // One argument.
  cast,    ///< From any type. A float truncates and saturates to an integer, with 0 for NaN.
  lookup,  ///< `table[argument - lowest]`, where `lowest` is that of the argument's type.
  neg,
  abs,
  sign,
  bit_not,  ///< Logical on booleans.
  floor,
  ceil,
  round,  ///< Half to even.
  sqrt,
  exp,
  log,
  sigmoid,
  tanh,
  erf,
  sin,
  cos,

  // Two arguments.
  add,
  sub,
  mul,
  div,        ///< Truncates on integers.
  remainder,  ///< With the sign of the dividend.
  min,        ///< NaN if either is.
  max,        ///< NaN if either is.
  pow,
  atan2,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  equal,       ///< Boolean.
  less,        ///< Boolean.
  less_equal,  ///< Boolean.
  quantize,    ///< (float32 x, zero point): x rounded half to even, plus the zero point, saturated.

  // Three arguments.
  select,      ///< (boolean, if true, if false).
  dequantize,  ///< (integer q, zero point, float32 scale): float32(q - zero point) * scale.
};

constexpr int arity(ScalarOp op) {
  if (op >= ScalarOp::select) return 3;
  if (op >= ScalarOp::add) return 2;
  return op >= ScalarOp::cast ? 1 : 0;
}

/// Whether backends may differ in the last bits of the result.
constexpr bool is_approximate(ScalarOp op) {
  return (op >= ScalarOp::exp && op <= ScalarOp::cos) || op == ScalarOp::pow ||
         op == ScalarOp::atan2;
}

std::string_view to_text(ScalarOp op);

struct Instruction {
  ScalarOp op = ScalarOp::input;
  DataType type = DataType::float32;
  /// Positions of earlier instructions.
  std::array<int, 3> args{};
  int64_t integer = 0;
  double real = 0;
  std::shared_ptr<const std::vector<int32_t>> table{};

  bool operator==(const Instruction&) const = default;
};

/// A straight list of instructions. The last one gives the result.
struct ScalarProgram {
  std::vector<Instruction> code{};

  /// Appends `instruction`, unless an equal one is there, and returns its position.
  int add(const Instruction& instruction);

  /// Appends `other`, whose inputs become the instructions at `inputs`. Returns its result's
  /// position.
  int add(const ScalarProgram& other, const std::vector<int>& inputs);

  /// Only what the instruction at `result` needs, with that as the result.
  [[nodiscard]] ScalarProgram ending_at(int result) const;

  [[nodiscard]] int last() const { return static_cast<int>(code.size()) - 1; }
  const Instruction& operator[](int position) const { return code[position]; }
};

/// As an expression, such as "max(add(x0, x1), 0)".
std::string to_text(const ScalarProgram& program);

}  // namespace fuselet
