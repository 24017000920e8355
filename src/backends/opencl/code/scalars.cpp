#include "backends/opencl/code/scalars.h"

#include <cmath>

#include "base/dtype.h"

namespace fuselet::opencl {
namespace {

/// A compiler's time grows faster than a kernel's length, so further ones stay calls.
constexpr int most_inlined_calls = 32;

/// {0}, {1} and {2} are the arguments.
std::string_view on_floats(ScalarOp op) {
  // clang-format off
  switch (op) {
    case ScalarOp::neg: return "-{0}";
    case ScalarOp::abs: return "fabs({0})";
    case ScalarOp::sign: return "{0} > 0 ? 1.0f : ({0} < 0 ? -1.0f : {0})";
    case ScalarOp::floor: return "floor({0})";
    case ScalarOp::ceil: return "ceil({0})";
    case ScalarOp::round: return "rint({0})";
    case ScalarOp::sqrt: return "sqrt({0})";
    case ScalarOp::exp: return "exp({0})";
    case ScalarOp::log: return "log({0})";
    case ScalarOp::sigmoid: return "1 / (1 + exp(-{0}))";
    case ScalarOp::tanh: return "tanh({0})";
    case ScalarOp::erf: return "erf({0})";
    case ScalarOp::sin: return "sin({0})";
    case ScalarOp::cos: return "cos({0})";
    case ScalarOp::add: return "{0} + {1}";
    case ScalarOp::sub: return "{0} - {1}";
    case ScalarOp::mul: return "{0} * {1}";
    case ScalarOp::div: return "quotient({0}, {1})";
    case ScalarOp::remainder: return "fmod({0}, {1})";
    case ScalarOp::min: return "({0} < {1}) | ({0} != {0}) ? {0} : {1}";
    case ScalarOp::max: return "({0} > {1}) | ({0} != {0}) ? {0} : {1}";
    case ScalarOp::pow: return "{1} == 2 ? {0} * {0} : pow({0}, {1})";
    case ScalarOp::atan2: return "atan2({0}, {1})";
    case ScalarOp::equal: return "{0} == {1}";
    case ScalarOp::less: return "{0} < {1}";
    default: return "{0} <= {1}";
  }
  // clang-format on
}

/// {3} is an unsigned type that holds them, in which arithmetic wraps.
std::string_view on_integers(ScalarOp op, DataType dtype) {
  const bool is_signed = lowest_integer(dtype) < 0;
  // clang-format off
  switch (op) {
    case ScalarOp::neg: return "0 - ({3}){0}";
    case ScalarOp::abs: return "abs({0})";
    case ScalarOp::sign: return "({0} > 0) - ({0} < 0)";
    case ScalarOp::bit_not: return dtype == DataType::boolean ? "!{0}" : "~{0}";
    case ScalarOp::add: return "({3}){0} + ({3}){1}";
    case ScalarOp::sub: return "({3}){0} - ({3}){1}";
    case ScalarOp::mul: return "({3}){0} * ({3}){1}";
    case ScalarOp::div:
      return is_signed ? "{1} == 0 ? 0 : ({1} == -1 ? 0 - ({3}){0} : ({3})({0} / {1}))"
                       : "{1} == 0 ? 0 : {0} / {1}";
    case ScalarOp::remainder:
      return is_signed ? "{1} == 0 || {1} == -1 ? 0 : {0} % {1}" : "{1} == 0 ? 0 : {0} % {1}";
    case ScalarOp::min: return "{0} < {1} ? {0} : {1}";
    case ScalarOp::max: return "{0} < {1} ? {1} : {0}";
    case ScalarOp::pow: return "integer_power({0}, {1})";
    case ScalarOp::bit_and: return "{0} & {1}";
    case ScalarOp::bit_or: return "{0} | {1}";
    case ScalarOp::bit_xor: return "{0} ^ {1}";
    case ScalarOp::shift_left: return "(uwide){1} < 8 * sizeof(wide) ? (uwide){0} << {1} : 0";
    case ScalarOp::shift_right:
      return is_signed ? "(wide){0} >> min((uwide){1}, (uwide)(8 * sizeof(wide) - 1))"
                       : "(uwide){1} < 8 * sizeof(wide) ? (uwide){0} >> {1} : 0";
    case ScalarOp::equal: return "{0} == {1}";
    case ScalarOp::less: return "{0} < {1}";
    case ScalarOp::less_equal: return "{0} <= {1}";
    default: return "{0}";  // Rounding leaves an integer as it is.
  }
  // clang-format on
}

/// Spelled out, since some drivers' saturating conversions are wrong at the ends of the range.
std::string truncated(const Scalar& x, DataType to) {
  const int64_t lowest = lowest_integer(to);
  const int64_t highest = to == DataType::uint64 ? -1 : highest_integer(to);
  const float limit = to == DataType::uint64 ? 0x1p64F : static_cast<float>(highest);
  return text("{0} >= {1} ? {2} : ({0} > {3} ? ({4}){0} : ({0} == {0} ? {5} : 0))", x,
              literal(limit), literal(to, 0, highest), literal(static_cast<float>(lowest)),
              type_name(to), literal(to, 0, lowest));
}

std::string quantized(Code& code, const Scalar& x, const Scalar& zero_point, DataType to) {
  const Scalar steps = code.let("float", text("{0} == {0} ? rint({0}) : 0", x));
  if (size_of(to) <= 2) {
    return text("clamp({} + {}, {}.0f, {}.0f)", steps, zero_point, lowest_integer(to),
                highest_integer(to));
  }
  return text("convert_{}_sat(add_sat((long)({}), (long){}))", type_name(to),
              truncated(steps, DataType::int64), zero_point);
}

}  // namespace

std::string_view type_name(DataType dtype) {
  if (is_float(dtype)) return "float";
  const std::string_view name = size_of(dtype) == 1   ? "uchar"
                                : size_of(dtype) == 2 ? "ushort"
                                : size_of(dtype) == 4 ? "uint"
                                                      : "ulong";
  return name.substr(lowest_integer(dtype) < 0 ? 1 : 0);
}

Scalar literal(DataType dtype, double real, int64_t integer) {
  if (!is_float(dtype)) {
    if (dtype == DataType::int32 && integer >= 0) return text("{}", integer);
    if (integer == INT64_MIN) return text("(({})LONG_MIN)", type_name(dtype));
    if (size_of(dtype) < 8)
      return text("(({}){}u)", type_name(dtype), static_cast<uint32_t>(integer));
    return text("(({}){}L)", type_name(dtype), integer);
  }
  if (std::isnan(real)) return "NAN";
  const std::string size =
      std::isinf(real) ? "INFINITY" : text("{:#}f", std::fabs(static_cast<float>(real)));
  return std::signbit(real) ? text("(-{})", size) : size;
}

Scalar apply(Code& code, ScalarOp op, DataType result, DataType from, const Scalar& a,
             const Scalar& b, const Scalar& c) {
  const std::string_view wrapping = size_of(from) == 8 ? "ulong" : "uint";
  std::string expression;
  if (op == ScalarOp::select) return code.let(type_name(result), text("{} ? {} : {}", a, b, c));
  if (op == ScalarOp::cast) {
    expression = is_float(from) && is_integer(result) ? truncated(a, result) : a;
  } else if (op == ScalarOp::quantize) {
    expression = quantized(code, a, b, result);
  } else if (op == ScalarOp::dequantize) {
    const std::string_view wide = size_of(from) <= 2 ? "int" : "wide";
    expression = text("(float)(({0}){1} - ({0}){2}) * {3}", wide, a, b, c);
  } else if (is_approximate(op) && arity(op) == 1 && ++code.long_calls > most_inlined_calls) {
    expression = op == ScalarOp::sigmoid ? text("1 / (1 + called_exp(-{}))", a)
                                         : text("called_{}({})", op, a);
  } else {
    expression = text(is_float(from) ? on_floats(op) : on_integers(op, from), a, b, c, wrapping);
  }
  if (result == DataType::boolean) expression = text("({}) != 0", expression);
  if (result == DataType::float16) expression = text("nearest_half({})", expression);
  return code.let(type_name(result), expression);
}

std::optional<Scalar> apply_quickly(Code& code, ScalarOp op, const Scalar& a, const Scalar& b) {
  const std::string_view pattern = op == ScalarOp::exp       ? "native_exp({0})"
                                   : op == ScalarOp::sigmoid ? "native_recip(1 + native_exp(-{0}))"
                                   : op == ScalarOp::erf     ? "quick_erf({0})"
                                   : op == ScalarOp::div     ? "{0} * native_recip({1})"
                                                             : "";
  return pattern.empty() ? std::nullopt : std::optional(code.let("float", text(pattern, a, b)));
}

}  // namespace fuselet::opencl
