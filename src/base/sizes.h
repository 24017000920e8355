// Size arithmetic that throws instead of overflowing.
#pragma once

#include <fuselet/tensor.h>

#include <cstddef>
#include <cstdint>

namespace fuselet {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t;
using std::ptrdiff_t, std::size_t;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

/// A list of axes, strides or other small integers.
using Ints = std::vector<int64_t>;

/// No tensor has more elements, even with its zero extents taken as 1. Sums and byte counts of
/// valid extents therefore cannot overflow.
inline constexpr int64_t max_elements = int64_t{1} << 40;

int64_t checked_add(int64_t a, int64_t b);
int64_t checked_mul(int64_t a, int64_t b);

/// Throws if the count does not fit this machine's address space.
size_t byte_count(DataType dtype, const Shape& shape);

/// The product of the extents of the axes from `first` up to, but without, `last`.
int64_t product(const Shape& shape, size_t first, size_t last);

/// Row-major strides, in elements.
Ints dense_strides(const Shape& shape);

/// For `a` >= 0 and `b` > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

}  // namespace fuselet
