// Element-wise arithmetic, comparisons, logic and casts.

#include <algorithm>
#include <array>
#include <cmath>

#include "import/onnx/halves.h"
#include "import/onnx/table.h"
#include "import/onnx/tensor.h"
#include "ops/math/activations.h"
#include "ops/math/division.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

template <ScalarOp op>
Value direct(const Node& node) {
  return compute(op, node.inputs());
}

template <ScalarOp op>
Value swapped(const Node& node) {
  return compute(op, {node[1], node[0]});
}

template <ScalarOp op>
Value chained(const Node& node) {
  require(static_cast<bool>(node[0]), "a required input is missing");
  Value result = node[0];
  for (const Value input : std::span(node.inputs()).subspan(1))
    result = compute(op, {result, input});
  return result;
}

Value abs(Value x) { return compute(ScalarOp::abs, {x}); }
Value log(Value x) { return compute(ScalarOp::log, {x}); }
Value atan2(Value y, Value x) { return compute(ScalarOp::atan2, {y, x}); }

/// The cosine of the angle whose sine is `x`, or the reverse.
Value cofunction(Value x) { return sqrt((1 - x) * (x + 1)); }

/// Computed from exp(x / 2), since exp(x) overflows before cosh(x) does.
Value cosh(Value x) {
  const Value root = compute(ScalarOp::exp, {abs(x) * 0.5});
  return root * 0.5 * root + 0.5 / root / root;
}

Value asinh(const Node& node) {
  const Value x = abs(node[0]);
  const Value near = log_one_plus(x + x * x / (sqrt(x * x + 1) + 1));
  const Value far = log(x) + log(sqrt(1 / x / x + 1) + 1);
  return select(less(x, scalar_like(x, 1)), near, far) * compute(ScalarOp::sign, {node[0]});
}

Value acosh(const Node& node) {
  const Value x = node[0];
  return log(sqrt((x + 1) * 0.5) + sqrt((x - 1) * 0.5)) * 2;
}

Value tan(const Node& node) {
  return compute(ScalarOp::sin, {node[0]}) / compute(ScalarOp::cos, {node[0]});
}

/// Whether `terms` is exp(x - max(x)), with the maximum taken over `axes`.
bool are_softmax_terms(Value terms, const Ints& axes) {
  if (computed_by(terms) != ScalarOp::exp) return false;
  const Value shifted = terms.producer()->inputs[0];
  if (computed_by(shifted) != ScalarOp::sub) return false;
  const Values& operands = shifted.producer()->inputs;
  const auto* highest = made_by<Reduce>(operands[1]);
  return highest != nullptr && highest->kind == Reduction::max && highest->axes == axes &&
         operands[1].producer()->inputs[0] == operands[0];
}

/// A log-softmax that a file spells out gets the accuracy of the operator that it stands for.
Value logarithm(const Node& node) {
  const Value x = node[0];
  const auto* sum = made_by<Reduce>(x);
  if (sum == nullptr || sum->kind != Reduction::sum) return log(x);
  const Value terms = x.producer()->inputs[0];
  const Ints axes = sum->axes;
  return are_softmax_terms(terms, axes) ? log_of_sum_from_one(terms, axes) : log(x);
}

/// Whether the exponent keeps its value in the type of the base.
bool fits_base(Value exponent, DataType base) {
  if (exponent.dtype() == base) return true;
  if (!is_float(base) || !exponent.constant()) return false;
  return std::ranges::all_of(exponent.reals(), [](double element) {
    return std::fabs(element) <= 0x1p24 && static_cast<float>(element) == element;
  });
}

Value power(const Node& node) {
  const Value base = node[0];
  const Value exponent = node[1];
  if (exponent.constant() && exponent.size() == 1 && exponent.rank() <= base.rank()) {
    if (exponent.real() == 2) return base * base;
    if (exponent.real() == 3) return base * base * base;
  }
  // The result has the type of the base, but is computed in one that holds the exponent too.
  DataType common = base.dtype();
  if (!fits_base(exponent, common)) {
    common = is_float(common) || is_float(exponent.dtype()) ? DataType::float64 : DataType::int64;
  }
  const Value result = compute(ScalarOp::pow, {cast(base, common), cast(exponent, common)});
  if (is_float(common) == is_float(base.dtype())) return cast(result, base.dtype());
  // A whole result that comes out a little low must not be truncated to the integer below.
  const Value whole = compute(ScalarOp::round, {result});
  return cast(select(less(abs(result - whole), abs(result) * 1e-12), whole, result), base.dtype());
}

Value modulo(const Node& node) {
  if (node.flag("fmod")) return compute(ScalarOp::remainder, node.inputs());
  const Value rest = floor_modulo(node[0], node[1]);
  if (!is_float(rest.dtype())) return rest;
  // Even a result of 0 has the sign of the divisor.
  const Value size = abs(rest);
  return select(less(node[1], scalar_like(rest, 0)), -size, size);
}

Value logarithm_of_one_plus(const Node& node) {
  const Value x = node[0];
  const Value is_fixed_point =
      compute(ScalarOp::bit_or, {equal(x, scalar_like(x, 0)), equal(x, scalar_like(x, infinity))});
  return select(is_fixed_point, x, log_one_plus(x));
}

/// Near 0, where exp(x) - 1 would cancel, it is computed from tanh(x / 2).
Value exponential_less_one(const Node& node) {
  const Value x = node[0];
  const auto is_within = [&](double bound) { return less(abs(x), scalar_like(x, bound)); };
  const Value t = compute(ScalarOp::tanh, {x * 0.5});
  return select(is_within(1e-18), x,
                select(is_within(1), t * 2 / (1 - t), compute(ScalarOp::exp, {x}) - 1));
}

Value bit_cast_rule(const Node& node) {
  const Value x = node[0];
  const DataType dtype = element_type(node.integer("to"));
  require(size_of(dtype) == size_of(x.dtype()), "the elements of {} do not have the size of {}", x,
          dtype);
  // A boolean's byte must be 0 or 1.
  return dtype == DataType::boolean ? cast(x, dtype) : reinterpret(x, {dtype, x.shape()});
}

Value mean_of_inputs(const Node& node) {
  return chained<ScalarOp::add>(node) / static_cast<double>(node.inputs().size());
}

Value bit_shift(const Node& node) {
  require(node.has("direction"), "the attribute direction is missing");
  return compute(node.choice<ScalarOp>("direction", {{"LEFT", ScalarOp::shift_left},
                                                     {"RIGHT", ScalarOp::shift_right}}),
                 node.inputs());
}

Value is_infinite(const Node& node) {
  const Value x = node[0];
  require(is_float(x.dtype()), "{} must be floats", x);
  // Nothing equals NaN.
  const auto equals = [&](std::string_view detect, double end) {
    return equal(
        x,
        scalar_like(x, node.flag(detect, true) ? end : std::numeric_limits<double>::quiet_NaN()));
  };
  return compute(ScalarOp::bit_or,
                 {equals("detect_negative", -infinity), equals("detect_positive", infinity)});
}

Value convert(const Node& node, DataType dtype) {
  // These attributes apply only to 8-bit floats, which are refused.
  node.ignore({"saturate", "round_mode"});
  const Value x = node[0];
  const bool grows = dtype == DataType::float32 || dtype == DataType::float64;
  return cast(grows ? widened(x) : x, dtype);
}

constexpr auto arithmetic_table = std::to_array<Rule>({
    {"Abs", 1, "", direct<ScalarOp::abs>},
    {"Acos", 1, "", [](const Node& n) { return atan2(cofunction(n[0]), n[0]); }},
    {"Acosh", 1, "", acosh},
    {"Add", 2, "", direct<ScalarOp::add>},
    {"And", 2, "", direct<ScalarOp::bit_and>},
    {"Asin", 1, "", [](const Node& n) { return atan2(n[0], cofunction(n[0])); }},
    {"Asinh", 1, "", asinh},
    {"Atan", 1, "", [](const Node& n) { return atan2(n[0], scalar_like(n[0], 1)); }},
    {"Atanh", 1, "",
     [](const Node& n) { return (log_one_plus(n[0]) - log_one_plus(-n[0])) * 0.5; }},
    {"BitCast", 1, "to", bit_cast_rule},
    {"BitShift", 2, "direction", bit_shift},
    {"BitwiseAnd", 2, "", direct<ScalarOp::bit_and>},
    {"BitwiseNot", 1, "", direct<ScalarOp::bit_not>},
    {"BitwiseOr", 2, "", direct<ScalarOp::bit_or>},
    {"BitwiseXor", 2, "", direct<ScalarOp::bit_xor>},
    {"Cast", 1, "round_mode saturate to",
     [](const Node& n) { return convert(n, element_type(n.integer("to"))); }},
    {"CastLike", 2, "round_mode saturate", [](const Node& n) { return convert(n, n[1].dtype()); }},
    {"Ceil", 1, "", direct<ScalarOp::ceil>},
    {"Cos", 1, "", direct<ScalarOp::cos>},
    {"Cosh", 1, "", [](const Node& n) { return cosh(n[0]); }},
    {"Div", 2, "", direct<ScalarOp::div>},
    {"Equal", 2, "", direct<ScalarOp::equal>},
    {"Erf", 1, "", direct<ScalarOp::erf>},
    {"Exp", 1, "", direct<ScalarOp::exp>},
    {"Expm1", 1, "", exponential_less_one},
    {"Floor", 1, "", direct<ScalarOp::floor>},
    {"Greater", 2, "", swapped<ScalarOp::less>},
    {"GreaterOrEqual", 2, "", swapped<ScalarOp::less_equal>},
    {"IsInf", 1, "detect_negative detect_positive", is_infinite},
    {"IsNaN", 1, "", [](const Node& n) { return compute(ScalarOp::bit_not, {equal(n[0], n[0])}); }},
    {"Less", 2, "", direct<ScalarOp::less>},
    {"LessOrEqual", 2, "", direct<ScalarOp::less_equal>},
    {"Log", 1, "", logarithm},
    {"Log1p", 1, "", logarithm_of_one_plus},
    {"Max", any_number, "", chained<ScalarOp::max>},
    {"Mean", any_number, "", mean_of_inputs},
    {"Min", any_number, "", chained<ScalarOp::min>},
    {"Mod", 2, "fmod", modulo},
    {"Mul", 2, "", direct<ScalarOp::mul>},
    {"Neg", 1, "", direct<ScalarOp::neg>},
    {"Not", 1, "", direct<ScalarOp::bit_not>},
    {"Or", 2, "", direct<ScalarOp::bit_or>},
    {"Pow", 2, "", power},
    {"Reciprocal", 1, "", [](const Node& n) { return 1 / n[0]; }},
    {"Round", 1, "", direct<ScalarOp::round>},
    {"Sign", 1, "", direct<ScalarOp::sign>},
    {"Sin", 1, "", direct<ScalarOp::sin>},
    {"Sinh", 1, "", [](const Node& n) { return compute(ScalarOp::tanh, {n[0]}) * cosh(n[0]); }},
    {"Sqrt", 1, "", direct<ScalarOp::sqrt>},
    {"Sub", 2, "", direct<ScalarOp::sub>},
    {"Sum", any_number, "", chained<ScalarOp::add>},
    {"Tan", 1, "", tan},
    {"Tanh", 1, "", direct<ScalarOp::tanh>},
    {"Where", 3, "", direct<ScalarOp::select>},
    {"Xor", 2, "", direct<ScalarOp::bit_xor>},
});

}  // namespace

Rules arithmetic_rules() { return arithmetic_table; }

}  // namespace fuselet::onnx
