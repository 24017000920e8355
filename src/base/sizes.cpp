#include "base/sizes.h"

#include <limits>

#include "base/text.h"

namespace fuselet {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size {} + {} is too large", a, b);
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t result = 0;
  require(!__builtin_mul_overflow(a, b, &result), "the size {} * {} is too large", a, b);
  return result;
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    require(extent >= 0, "the shape {} has a negative extent", shape);
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, extent, &count) || count > max_elements) {
      fail("the shape {} is past the limit of {} elements", shape, max_elements);
    }
  }
  return empty ? 0 : count;
}

size_t byte_count(DataType dtype, const Shape& shape) {
  const int64_t bytes = element_count(shape) * static_cast<int64_t>(size_of(dtype));
  require(bytes <= std::numeric_limits<ptrdiff_t>::max() / 2,
          "a {} tensor of shape {} does not fit the address space", dtype, shape);
  return static_cast<size_t>(bytes);
}

int64_t product(const Shape& shape, size_t first, size_t last) {
  int64_t count = 1;
  for (size_t axis = first; axis < last; ++axis) count *= shape[axis];
  return count;
}

Ints dense_strides(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

}  // namespace fuselet
