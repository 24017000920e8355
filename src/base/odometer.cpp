#include "base/odometer.h"

namespace fuselet {

void merge_axes(Shape& shape, std::vector<Ints>& strides, size_t min_rank) {
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool joins = kept > 0;
    for (const Ints& each : strides) joins = joins && each[kept - 1] == each[axis] * shape[axis];
    if (joins) {
      shape[kept - 1] *= shape[axis];
    } else {
      shape[kept++] = shape[axis];
    }
    for (Ints& each : strides) each[kept - 1] = each[axis];
  }
  const size_t missing = min_rank > kept ? min_rank - kept : 0;
  shape.resize(kept);
  shape.insert(shape.begin(), missing, 1);
  for (Ints& each : strides) {
    each.resize(kept);
    each.insert(each.begin(), missing, 0);
  }
}

Ints broadcast_strides(const Shape& from, const Shape& to) {
  Ints strides = dense_strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

}  // namespace fuselet
