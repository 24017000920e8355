// Operators that carry a count or a sum along an axis.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// The running sum, or the running product, along an axis.
struct Accumulate {
  static constexpr std::string_view name = "Accumulate";
  int axis = 0;
  /// Leaves each element out of its own result.
  bool exclusive = false;
  bool backward = false;
  bool multiplies = false;

  [[nodiscard]] static Types infer(const Values& inputs);
  void reference(Inputs inputs, Outputs outputs) const;
};

/// Booleans -> how many are true, and a vector with room for all that starts with the flat
/// positions of those. Both are int64.
struct FindTrue {
  static constexpr std::string_view name = "FindTrue";
  static constexpr size_t output_count = 2;

  [[nodiscard]] static Types infer(const Values& inputs);
  static void reference(Inputs inputs, Outputs outputs);
};

/// `FindTrue` of the elements that are not 0.
Values find_nonzero(Value x);

/// A vector of flat positions in `shape` as a matrix with a row of indices for each.
Value unravel(Value positions, const Extents& shape);

}  // namespace fuselet
