// Tensors that count, and the search for a position that is written with them.
#pragma once

#include "ops/math/reduce.h"

namespace fuselet {

/// The int64 vector 0, 1, ..., `count` - 1. It has no inputs, and folds unless the count is open.
struct Iota {
  static constexpr std::string_view name = "Iota";
  Extent count = 0;

  [[nodiscard]] Types infer(const Values& /*inputs*/) const { return {{DataType::int64, {count}}}; }
  static void reference(Inputs inputs, Outputs outputs);
};

/// An `Iota`, followed by `trailing` axes of extent 1.
Value iota(Graph& graph, Extent count, int trailing = 0);

/// How a range of floats counts its elements. With float32 operands, 0.3 / 0.1 is 3 in their own
/// precision, as TFLite computes it, but a little more in float64, as ONNX does.
enum class RangeCount : uint8_t { own_precision, float64 };

/// From `start` in steps of `delta`, up to but without `limit`. It reads their one element each.
Value range(Value start, Value limit, Value delta, RangeCount count = RangeCount::own_precision);

/// The int64 index of the greatest or least element along `axis`, which remains with extent 1. NaN
/// wins.
struct FindExtreme {
  static constexpr std::string_view name = "FindExtreme";
  Reduction kind = Reduction::max;
  int axis = 0;
  bool last_of_equals = false;

  [[nodiscard]] Types infer(const Values& inputs) const;
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

/// A `FindExtreme`, whose axis may count from the end.
Value position_of(Reduction kind, Value x, int64_t axis, bool last_of_equals);

}  // namespace fuselet
