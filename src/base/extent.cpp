#include "base/extent.h"

#include <algorithm>

#include "base/text.h"

namespace fuselet {

Shape Extents::seen() const {
  Shape numbers(size());
  std::ranges::transform(*this, numbers.begin(), &Extent::seen);
  return numbers;
}

bool Extents::is_fixed() const { return std::ranges::all_of(*this, &Extent::is_fixed); }

bool operator==(const Extents& a, const Extents& b) {
  return std::ranges::equal(a, b, [](Extent x, Extent y) { return x == y; });
}

bool same(const Extents& a, const Extents& b) {
  return std::ranges::equal(a, b, [](Extent x, Extent y) { return same(x, y); });
}

std::string to_text(const Extents& extents) { return to_text(extents.seen()); }

Extent product(const Extents& shape, size_t first, size_t last) {
  Extent count = 1;
  for (size_t axis = first; axis < last; ++axis) count *= shape[axis];
  return count;
}

Extent element_count(const Extents& shape) {
  Extent count = 1;
  bool empty = false;
  for (const Extent extent : shape) {
    require(extent >= 0, "the shape {} has a negative extent", shape);
    if (int64_t unused = 0; extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count.seen(), extent.seen(), &unused) ||
               (count *= extent) > max_elements) {
      fail("the shape {} is past the limit of {} elements", shape, max_elements);
    }
  }
  return empty ? Extent(0) : count;
}

Extents dense_strides(const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

}  // namespace fuselet
