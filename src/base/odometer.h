// Counting through the positions of a shape.
#pragma once

#include "base/extent.h"

namespace fuselet {

/// Calls `visit` with each position of `shape`, in row-major order. A scalar has one.
template <class Visitor>
void for_each_position(const Shape& shape, const Visitor& visit) {
  Ints position(shape.size());
  for (int64_t left = product(shape, 0, shape.size()); left > 0; --left) {
    visit(static_cast<const Ints&>(position));
    for (size_t axis = shape.size(); axis-- > 0 && ++position[axis] == shape[axis];) {
      position[axis] = 0;
    }
  }
}

/// The offset of `position`, which may leave out the last axes of `strides`.
inline int64_t offset_of(const Ints& position, const Ints& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < position.size(); ++axis) offset += position[axis] * strides[axis];
  return offset;
}

/// Drops axes of extent 1 and joins neighbours wherever all of `strides` allow, so that the
/// innermost loop is as long as it can be. At least `min_rank` axes remain.
void merge_axes(Shape& shape, std::vector<Ints>& strides, size_t min_rank);
void merge_axes(Extents& shape, std::vector<Extents>& strides, size_t min_rank);

/// The strides with which a dense tensor of shape `from` reads as one of shape `to`.
Ints broadcast_strides(const Shape& from, const Shape& to);
Extents broadcast_strides(const Extents& from, const Extents& to);

}  // namespace fuselet
