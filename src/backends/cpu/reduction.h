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
