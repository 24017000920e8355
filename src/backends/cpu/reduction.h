// What pooling and the reductions share.
#pragma once

#include <optional>

#include "kernels/kernels.h"
#include "ops/math/reduce.h"

namespace fuselet::cpu {

/// The index of the kernels for `kind`, if there are any.
inline std::optional<int> fold_of(Reduction kind) {
  if (kind == Reduction::product) return {};
  if (kind == Reduction::max) return static_cast<int>(kernels::Fold::max);
  return static_cast<int>(kind == Reduction::min ? kernels::Fold::min : kernels::Fold::sum);
}

/// `combine` in one element type, in a form that compilers turn into vectors.
template <Reduction kind, class T>
T joined(T a, T b) {
  // NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself.
  if constexpr (kind == Reduction::max) return a > b || a != a ? a : b;
  if constexpr (kind == Reduction::min) return a < b || a != a ? a : b;
  // NOLINTEND(misc-redundant-expression)
  // Unsigned integers wrap.
  using Number = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto x = static_cast<Number>(a);
  const auto y = static_cast<Number>(b);
  return static_cast<T>(kind == Reduction::product ? x * y : x + y);
}

/// Calls `visitor.operator()<kind>()`, for any kind but the mean.
template <class Visitor>
void visit_reduction(Reduction kind, const Visitor& visitor) {
  if (kind == Reduction::sum) visitor.template operator()<Reduction::sum>();
  if (kind == Reduction::product) visitor.template operator()<Reduction::product>();
  if (kind == Reduction::max) visitor.template operator()<Reduction::max>();
  if (kind == Reduction::min) visitor.template operator()<Reduction::min>();
}

/// A reduction as [outer, reduced, inner].
struct ReducedExtents {
  Extent outer;
  Extent reduced;
  Extent inner;
};

/// Empty unless the reduced axes are neighbours.
inline std::optional<ReducedExtents> reduced_extents(const Node& node) {
  const Ints& axes = node.op.as<Reduce>()->axes;
  const Extents& shape = node.inputs[0].shape();
  const ReducedExtents extents{product(shape, 0, axes.front()),
                               product(shape, axes.front(), axes.back() + 1),
                               product(shape, axes.back() + 1, shape.size())};
  if (!same(extents.outer * extents.inner, node.outputs[0].size())) return {};
  return extents;
}

}  // namespace fuselet::cpu
