// Arithmetic, comparisons, activations and changes of type.
#include <algorithm>
#include <cmath>

#include "import/tflite/table.h"
#include "ops/math/activations.h"
#include "ops/math/division.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"
#include "ops/signal/fourier.h"

namespace fuselet::tflite {
namespace {

template <ScalarOp instruction>
Value unary(const Operation& op) {
  return compute(instruction, {op.real(0)});
}

template <ScalarOp instruction>
Value binary(const Operation& op) {
  return compute(instruction, {op.real(0), op.real(1)});
}

template <ScalarOp instruction>
Value swapped(const Operation& op) {
  return compute(instruction, {op.real(1), op.real(0)});
}

struct ComplexParts {
  /// Each has a last axis of extent 1.
  Value real;
  Value imaginary;

  static ComplexParts of(Value x) {
    const Values parts = split(as_pairs(x), -1, {1, 1});
    return {parts[0], parts[1]};
  }
  [[nodiscard]] Value joined() const { return as_complex(concat({real, imaginary}, -1)); }
};

Value complex_arithmetic(ScalarOp instruction, Value left, Value right) {
  const auto [a, b] = ComplexParts::of(left);
  const auto [c, d] = ComplexParts::of(right);
  if (instruction == ScalarOp::mul) return ComplexParts{a * c - b * d, a * d + b * c}.joined();
  require(instruction != ScalarOp::div, "a division of complex numbers is not supported");
  return ComplexParts{compute(instruction, {a, c}), compute(instruction, {b, d})}.joined();
}

/// A complex number loses its imaginary part, unless it stays complex.
Value convert(const Operation& op) {
  const Value x = op[0];
  const DataType dtype = op.output().dtype;
  if (!is_complex(dtype))
    return cast(is_complex(x.dtype()) ? squeeze(ComplexParts::of(x).real, {-1}) : x, dtype);
  const DataType part = dtype == DataType::complex64 ? DataType::float32 : DataType::float64;
  if (is_complex(x.dtype())) return as_complex(cast(as_pairs(x), part));
  const Value real = unsqueeze(cast(x, part), {-1});
  return ComplexParts{real, broadcast_to(scalar_like(real, 0), real.shape())}.joined();
}

template <ScalarOp instruction, class Options>
Value activated(const Operation& op) {
  if (is_complex(op[0].dtype()))
    return op.activate(complex_arithmetic(instruction, op[0], op[1]),
                       op.option(&Options::activation));
  return op.activate(binary<instruction>(op), op.option(&Options::activation));
}

Value square(Value x) { return x * x; }

Value add_n(const Operation& op) {
  Value sum = op.real(0);
  for (size_t i = 1; i < op.input_count(); ++i) sum = sum + op.real(i);
  return sum;
}

Value leaky(const Operation& op) {
  const Value x = op.real(0);
  return leaky_relu(x, scalar_like(x, op.option(&schema::LeakyReluOptionsT::alpha)));
}

/// A count is clamped to the type's width, so a negative one shifts nothing.
Value shift_right(const Operation& op) {
  const auto bits = static_cast<double>(8 * size_of(op[1].dtype()));
  return compute(ScalarOp::shift_right, {op[0], clamp(op[1], 0, bits - 1)});
}

Value choose(const Operation& op, Value condition) {
  const Value if_true = op.like_output(1);
  return select(condition, if_true, op.like_output(2));
}

/// Unlike SELECT_V2, a vector of conditions runs along the first axis.
Value select_rows(const Operation& op) {
  if (op[0].rank() != 1 || op[1].rank() <= 1) return choose(op, op[0]);
  Shape shape(op[1].rank(), 1);
  shape[0] = op[0].size();
  return choose(op, reshape(op[0], shape));
}

/// The input of QUANTIZE and DEQUANTIZE, which unlike others may be quantised in 32 bits.
Value as_float(const Operation& op) {
  return is_float(op[0].dtype()) ? cast(op[0], DataType::float32)
                                 : dequantize(op[0], op.input(0).quantization);
}

/// Rounds to a grid over the range, which is moved so that 0 lies on the grid.
Value fake_quant(const Operation& op) {
  using Options = schema::FakeQuantOptionsT;
  const int bits = op.option(&Options::bits);
  const float min = op.option(&Options::min);
  const float max = op.option(&Options::max);
  require(bits >= 2 && bits <= 16 && min < max, "{} bits cannot span the range from {} to {}", bits,
          min, max);
  const auto steps = static_cast<float>((1 << bits) - (op.option(&Options::narrow_range) ? 2 : 1));
  const float scale = (max - min) / steps;
  const float zero = std::round(std::clamp(-min / scale, 0.0F, steps));
  const float lowest = -zero * scale;
  const Value above = clamp(op[0], lowest, (steps - zero) * scale) - lowest;
  return compute(ScalarOp::floor, {above * (1 / scale) + 0.5}) * scale + lowest;
}

constexpr Rule elementwise_table[] = {
    {"ABS", unary<ScalarOp::abs>},
    {"ADD", activated<ScalarOp::add, schema::AddOptionsT>},
    {"ADD_N", add_n},
    {"ATAN2", binary<ScalarOp::atan2>},
    {"BITWISE_XOR", binary<ScalarOp::bit_xor>},
    {"CAST", convert},
    {"CEIL", unary<ScalarOp::ceil>},
    {"COS", unary<ScalarOp::cos>},
    // A sparse constant is dense by the time that an operator sees it.
    {"DENSIFY", [](const Operation& op) { return op[0]; }},
    {"DEQUANTIZE", as_float},
    {"DIV", activated<ScalarOp::div, schema::DivOptionsT>},
    {"ELU", [](const Operation& op) { return elu(op.real(0)); }},
    {"EQUAL", binary<ScalarOp::equal>},
    {"EXP", unary<ScalarOp::exp>},
    {"FAKE_QUANT", fake_quant},
    {"FLOOR", unary<ScalarOp::floor>},
    {"FLOOR_DIV", [](const Operation& op) { return floor_divide(op.real(0), op.real(1)); }},
    {"FLOOR_MOD", [](const Operation& op) { return floor_modulo(op.real(0), op.real(1)); }},
    {"GELU",
     [](const Operation& op) {
       return gelu(op.real(0), op.option(&schema::GeluOptionsT::approximate));
     }},
    {"GREATER", swapped<ScalarOp::less>},
    {"GREATER_EQUAL", swapped<ScalarOp::less_equal>},
    {"HARD_SWISH", [](const Operation& op) { return hard_swish(op.real(0)); }},
    {"LEAKY_RELU", leaky},
    {"LESS", binary<ScalarOp::less>},
    {"LESS_EQUAL", binary<ScalarOp::less_equal>},
    {"LOG", unary<ScalarOp::log>},
    {"LOGICAL_AND", binary<ScalarOp::bit_and>},
    {"LOGICAL_NOT", unary<ScalarOp::bit_not>},
    {"LOGICAL_OR", binary<ScalarOp::bit_or>},
    {"LOGISTIC", unary<ScalarOp::sigmoid>},
    {"MAXIMUM", binary<ScalarOp::max>},
    {"MINIMUM", binary<ScalarOp::min>},
    {"MUL", activated<ScalarOp::mul, schema::MulOptionsT>},
    {"NEG", unary<ScalarOp::neg>},
    {"NOT_EQUAL",
     [](const Operation& op) { return compute(ScalarOp::bit_not, {binary<ScalarOp::equal>(op)}); }},
    {"POW", binary<ScalarOp::pow>},
    {"PRELU", [](const Operation& op) { return leaky_relu(op.real(0), op.real(1)); }},
    {"QUANTIZE", as_float},
    {"RELU", [](const Operation& op) { return clamp(op.real(0), 0, infinity); }},
    {"RELU6", [](const Operation& op) { return clamp(op.real(0), 0, 6); }},
    {"RELU_0_TO_1", [](const Operation& op) { return clamp(op.real(0), 0, 1); }},
    {"RELU_N1_TO_1", [](const Operation& op) { return clamp(op.real(0), -1, 1); }},
    {"RIGHT_SHIFT", shift_right},
    {"ROUND", unary<ScalarOp::round>},
    {"RSQRT", [](const Operation& op) { return 1 / unary<ScalarOp::sqrt>(op); }},
    {"SELECT", select_rows},
    {"SELECT_V2", [](const Operation& op) { return choose(op, op[0]); }},
    {"SIGN", unary<ScalarOp::sign>},
    {"SIN", unary<ScalarOp::sin>},
    {"SQRT", unary<ScalarOp::sqrt>},
    {"SQUARE", [](const Operation& op) { return square(op.real(0)); }},
    {"SQUARED_DIFFERENCE", [](const Operation& op) { return square(binary<ScalarOp::sub>(op)); }},
    {"STABLEHLO_ADD", binary<ScalarOp::add>},
    {"STABLEHLO_AND", binary<ScalarOp::bit_and>},
    {"STABLEHLO_MAXIMUM", binary<ScalarOp::max>},
    {"STABLEHLO_MINIMUM", binary<ScalarOp::min>},
    {"STABLEHLO_MULTIPLY", binary<ScalarOp::mul>},
    {"STABLEHLO_SHIFT_LEFT", binary<ScalarOp::shift_left>},
    {"SUB", activated<ScalarOp::sub, schema::SubOptionsT>},
    {"TANH", unary<ScalarOp::tanh>},
};

}  // namespace

std::span<const Rule> elementwise_rules() { return elementwise_table; }

}  // namespace fuselet::tflite
