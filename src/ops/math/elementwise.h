// Element-wise arithmetic with NumPy's broadcasting. Operands share one type: nothing is promoted.
#pragma once

#include <limits>

#include "base/scalar_program.h"
#include "graph/graph.h"

namespace fuselet {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// Runs a program on each element of its broadcast inputs.
struct Elementwise {
  static constexpr std::string_view name = "Elementwise";
  ScalarProgram program{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  [[nodiscard]] std::optional<Extents> fold_extents(const Values& inputs) const;
  /// Whether it only casts its one input from `dtype` to float32.
  [[nodiscard]] bool widens(DataType dtype) const;
};

/// Clamps to [min, max]. Relu, Relu6 and Relu1 all import as this.
struct Clamp {
  static constexpr std::string_view name = "Clamp";
  double min = -infinity;
  double max = infinity;

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] Values decompose(const Values& inputs) const;
  [[nodiscard]] std::optional<Extents> fold_extents(const Values& inputs) const;
};

Extents broadcast_shapes(const Extents& a, const Extents& b);

/// One instruction, whose result type follows from its arguments.
Value compute(ScalarOp op, const Values& args);
/// One instruction with the result type `dtype`.
Value compute(ScalarOp op, const Values& args, DataType dtype);
/// The instruction that `compute` made `value` with, or `ScalarOp::input` if none did.
ScalarOp computed_by(Value value);

Value cast(Value x, DataType dtype);
Value clamp(Value x, double min, double max);
/// `x` where it is not negative, and `x * slope` elsewhere.
Value leaky_relu(Value x, Value slope);

/// A scalar of the type of `like`, in its graph.
Value scalar_like(Value like, double element);
Value scalar_like(Value like, Extent element);

inline Value select(Value condition, Value a, Value b) {
  return compute(ScalarOp::select, {condition, a, b});
}
inline Value less(Value a, Value b) { return compute(ScalarOp::less, {a, b}); }
inline Value equal(Value a, Value b) { return compute(ScalarOp::equal, {a, b}); }
inline Value minimum(Value a, Value b) { return compute(ScalarOp::min, {a, b}); }
inline Value maximum(Value a, Value b) { return compute(ScalarOp::max, {a, b}); }
inline Value sqrt(Value x) { return compute(ScalarOp::sqrt, {x}); }
inline Value operator-(Value x) { return compute(ScalarOp::neg, {x}); }
inline Value operator+(Value a, Value b) { return compute(ScalarOp::add, {a, b}); }
inline Value operator-(Value a, Value b) { return compute(ScalarOp::sub, {a, b}); }
inline Value operator*(Value a, Value b) { return compute(ScalarOp::mul, {a, b}); }
inline Value operator/(Value a, Value b) { return compute(ScalarOp::div, {a, b}); }
inline Value operator+(Value a, double b) { return a + scalar_like(a, b); }
inline Value operator-(Value a, double b) { return a - scalar_like(a, b); }
inline Value operator*(Value a, double b) { return a * scalar_like(a, b); }
inline Value operator/(Value a, double b) { return a / scalar_like(a, b); }
inline Value operator+(Value a, Extent b) { return a + scalar_like(a, b); }
inline Value operator-(Value a, Extent b) { return a - scalar_like(a, b); }
inline Value operator*(Value a, Extent b) { return a * scalar_like(a, b); }
inline Value operator-(double a, Value b) { return scalar_like(b, a) - b; }
inline Value operator/(double a, Value b) { return scalar_like(b, a) / b; }

}  // namespace fuselet
