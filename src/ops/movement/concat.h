// Operators that place their inputs within a larger tensor.
#pragma once

#include "graph/graph.h"

namespace fuselet {

struct Concat {
  static constexpr std::string_view name = "Concat";
  int axis = 0;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  [[nodiscard]] std::optional<Extents> fold_extents(const Values& inputs) const;
};

/// (x, fill): surrounds x with copies of one element.
struct Pad {
  static constexpr std::string_view name = "Pad";
  /// For each axis, and not negative.
  Extents before{};
  Extents after{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

Value concat(Values parts, int64_t axis);

/// Negative amounts crop. `fill` is 0 if it is left out.
Value pad(Value x, Extents before, Extents after, Value fill = {});

/// Joins the parts along a new axis.
Value stack(Values parts, int64_t axis);
/// The elements of `pairs`, as the amounts before and after each of `axes` axes. None is negative.
std::pair<Extents, Extents> margins_of(Value pairs, int64_t axes);

}  // namespace fuselet
