// From element types to C++ types and back.
#pragma once

#include <span>
#include <type_traits>

#include "base/sizes.h"

namespace fuselet {

/// An IEEE half-precision number, for storage only.
struct Half {
  Half() = default;
  /// Rounds to nearest, ties to even.
  explicit Half(double value);
  explicit operator double() const;

  uint16_t bits = 0;
};

/// The upper half of a float32, for storage only.
struct Bfloat {
  Bfloat() = default;
  /// Rounds to nearest, ties to even.
  explicit Bfloat(double value);
  explicit operator double() const;

  uint16_t bits = 0;
};

constexpr bool is_16_bit_float(DataType t) {
  return t == DataType::float16 || t == DataType::bfloat16;
}
constexpr bool is_float(DataType t) {
  return is_16_bit_float(t) || t == DataType::float32 || t == DataType::float64;
}
constexpr bool is_integer(DataType t) { return t >= DataType::int8 && t <= DataType::uint64; }
constexpr bool is_complex(DataType t) {
  return t == DataType::complex64 || t == DataType::complex128;
}
constexpr bool is_8_bit(DataType t) { return t == DataType::int8 || t == DataType::uint8; }
constexpr bool is_16_bit(DataType t) { return t == DataType::int16 || t == DataType::uint16; }

/// The range of an integer or boolean type. That of uint64 is cut to what int64 holds.
int64_t lowest_integer(DataType dtype);
int64_t highest_integer(DataType dtype);
double largest_finite(DataType floats);

template <class T>
constexpr DataType dtype_of() {
  if (std::is_same_v<T, bool>) return DataType::boolean;
  if (std::is_same_v<T, Half>) return DataType::float16;
  if (std::is_same_v<T, Bfloat>) return DataType::bfloat16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DataType::float32 : DataType::float64;
  constexpr bool sign = std::is_signed_v<T>;
  if (sizeof(T) == 1) return sign ? DataType::int8 : DataType::uint8;
  if (sizeof(T) == 2) return sign ? DataType::int16 : DataType::uint16;
  if (sizeof(T) == 4) return sign ? DataType::int32 : DataType::uint32;
  return sign ? DataType::int64 : DataType::uint64;
}

/// Widens elements of any real type, which start at `data` and lie `stride` elements apart.
/// Integers take the bits of a uint64, and saturate and truncate a float, with 0 for NaN.
void read_elements(DataType dtype, const std::byte* data, int64_t stride, std::span<double> to);
void read_elements(DataType dtype, const std::byte* data, int64_t stride, std::span<int64_t> to);

/// The conversion that weights of 16 bits need, quicker than by way of double.
void widen_floats(DataType dtype, const std::byte* from, std::span<float> to);

/// Narrows to dense elements of any real type. Floats round to floats and saturate to integers;
/// integers wrap.
void write_elements(std::span<const double> from, DataType dtype, std::byte* data);
void write_elements(std::span<const int64_t> from, DataType dtype, std::byte* data);

}  // namespace fuselet
