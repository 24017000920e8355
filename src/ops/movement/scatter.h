// Writing a tensor at indices that are data.
#pragma once

#include <optional>

#include "ops/math/reduce.h"

namespace fuselet {

/// How an update joins what is there: a sum, product, maximum or minimum. None replaces it.
using Merge = std::optional<Reduction>;

/// (x, rows, updates): x with the updates applied in order. `rows` are indices of x's first axis,
/// and the updates have their axes in place of that one. A negative row is skipped, and one past
/// the end is an error.
struct Scatter {
  static constexpr std::string_view name = "Scatter";
  Merge merge{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

/// Row i of the result joins the rows of `x` whose id is i, or is the identity of `kind` if there
/// are none. The ids have the shape of x's first axes. Rows with a negative id are dropped.
Value reduce_segments(Reduction kind, Value x, Value ids, int64_t segments);

}  // namespace fuselet
