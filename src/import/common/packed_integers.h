// Integers of 2 and 4 bits, which both formats pack alike: the first of a byte in its lowest bits.
#pragma once

#include "base/sizes.h"

namespace fuselet {

/// Gives each of `count` integers a byte of its own.
inline void widen_integers(const std::byte* from, std::byte* to, int64_t count, int bits,
                           bool is_signed) {
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int field = std::to_integer<int>(from[i * bits / 8] >> (i * bits % 8)) % (1 << bits);
    to[i] = static_cast<std::byte>((field ^ sign) - sign);
  }
}

}  // namespace fuselet
