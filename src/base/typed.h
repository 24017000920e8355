// For loops that are compiled once for each element type.
#pragma once

#include <cmath>
#include <limits>

#include "base/dtype.h"

namespace fuselet {

/// Calls `visitor` with a value of whichever of the types `dtype` is, and says whether there was
/// one.
template <class... Types, class Visitor>
bool visit_among(DataType dtype, const Visitor& visitor) {
  return ((dtype == dtype_of<Types>() && (visitor(Types{}), true)) || ...);
}

/// The same for the integers, float32 and float64.
template <class Visitor>
bool visit_numbers(DataType dtype, const Visitor& visitor) {
  return visit_among<float, double, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t,
                     uint64_t>(dtype, visitor);
}

/// Floats saturate to integers, with 0 for NaN. Integers wrap.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert<To>(static_cast<double>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    const From size = std::is_signed_v<To> ? std::fabs(value) : value;
    if (size < static_cast<From>(Limits::max()) && (std::is_signed_v<To> || value >= 0)) [[likely]]
      return static_cast<To>(value);
    if (std::isnan(value)) return 0;
    if (value > 0) return Limits::max();
    return value <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace fuselet
