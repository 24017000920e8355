// Reductions over whole axes and over sliding windows. A sum of 8- or 16-bit integers is exact,
// and has the type that `accumulator_type` gives.
#pragma once

#include <cmath>

#include "graph/graph.h"
#include "ops/layers/window.h"

namespace fuselet {

/// On booleans, `max` is "any" and `min` is "all". Only floats have a `mean`.
enum class Reduction : uint8_t { sum, mean, max, min, product };

std::string_view to_text(Reduction kind);

/// One step of a reduction over elements of `dtype`. A mean only adds, and NaN wins an extreme.
template <class Wide>
Wide combine(Reduction kind, DataType dtype, Wide a, Wide b) {
  if (kind == Reduction::product) return multiply_add(Wide{0}, a, b);
  if (kind != Reduction::max && kind != Reduction::min) return multiply_add(a, b, Wide{1});
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? a : b;
  const bool less = dtype == DataType::uint64 && (a < 0) != (b < 0) ? b < 0 : a < b;
  return less == (kind == Reduction::max) ? b : a;
}

/// The reduced axes remain, with extent 1.
struct Reduce {
  static constexpr std::string_view name = "Reduce";
  Reduction kind = Reduction::sum;
  /// Ascending.
  Ints axes{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  [[nodiscard]] std::optional<Extents> fold_extents(const Values& inputs) const;
};

/// Over [batch, spatial axes..., channels]. Padding never wins a maximum.
struct Pool {
  static constexpr std::string_view name = "Pool";
  Reduction kind = Reduction::max;
  Window window{};
  /// Whether a mean's divisor counts padding. The overhang of `ceil_mode` never counts.
  bool count_padding = false;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;

  /// For each output pixel of one image, the cells of its window that lie in the input or, if
  /// `with_padding`, in its padding.
  [[nodiscard]] Ints cell_counts(const Shape& input, bool with_padding) const;
};

/// Axes may be negative or repeated. The result has the type of x, in which a sum wraps.
Value reduce(Reduction kind, Value x, const Ints& axes, bool keep_axes);

}  // namespace fuselet
