#include "base/odometer.h"

namespace fuselet {

namespace {

template <class List>
void merge(List& shape, std::vector<List>& strides, size_t min_rank) {
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool joins = kept > 0;
    for (const List& each : strides)
      joins = joins && same(each[kept - 1], each[axis] * shape[axis]);
    if (joins) {
      shape[kept - 1] *= shape[axis];
    } else {
      shape[kept++] = shape[axis];
    }
    for (List& each : strides) each[kept - 1] = each[axis];
  }
  const size_t missing = min_rank > kept ? min_rank - kept : 0;
  shape.resize(kept);
  shape.insert(shape.begin(), missing, 1);
  for (List& each : strides) {
    each.resize(kept);
    each.insert(each.begin(), missing, 0);
  }
}

template <class List>
List broadcast(const List& from, const List& to) {
  List strides = dense_strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

}  // namespace

void merge_axes(Shape& shape, std::vector<Ints>& strides, size_t min_rank) {
  merge(shape, strides, min_rank);
}

void merge_axes(Extents& shape, std::vector<Extents>& strides, size_t min_rank) {
  merge(shape, strides, min_rank);
}

Ints broadcast_strides(const Shape& from, const Shape& to) { return broadcast(from, to); }
Extents broadcast_strides(const Extents& from, const Extents& to) { return broadcast(from, to); }

}  // namespace fuselet
