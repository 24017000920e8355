// The fixed-point arithmetic in which TFLite and NNAPI specify their quantised LSTMs. Results are
// the specified ones to the last bit.
#pragma once

#include <algorithm>
#include <limits>

#include "base/sizes.h"

namespace fuselet::fixed_point {

template <class T>
constexpr int64_t saturate(int64_t x) {
  return std::clamp<int64_t>(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

/// x / 2^bits, with halves rounded away from zero.
constexpr int64_t shift_down(int64_t x, int bits) {
  return bits == 0 ? x : (x + (int64_t{1} << (bits - 1)) - (x < 0 ? 1 : 0)) >> bits;
}

/// `a` times the fraction `b`, whose point follows the sign bit of `T`. Halves round up.
template <class T>
constexpr int64_t times_fraction(int64_t a, int64_t b) {
  constexpr int bits = std::numeric_limits<T>::digits;
  return saturate<T>((a * b + (int64_t{1} << (bits - 1))) >> bits);
}

/// The factor fraction * 2^(exponent - 31).
struct Multiplier {
  int32_t fraction = 0;
  int exponent = 0;

  /// Throws if `factor` is negative or 2^30 and more.
  static Multiplier of(double factor);
  /// 1 / sqrt(x), for a positive x below 2^31.
  static Multiplier inverse_root(int64_t x);

  /// Multiplies 32 bits. It rounds twice: after the fraction, and after the shift.
  [[nodiscard]] int64_t operator()(int64_t x) const {
    const int64_t raised = saturate<int32_t>(saturate<int32_t>(x) << std::max(exponent, 0));
    return shift_down(times_fraction<int32_t>(raised, fraction), std::max(-exponent, 0));
  }
};

// From 16 bits, of which `integer_bits` lie between the sign and the point, to a 16-bit fraction.

int64_t sigmoid(int64_t x, int integer_bits);
/// For 0 to 6 integer bits.
int64_t tanh(int64_t x, int integer_bits);

}  // namespace fuselet::fixed_point
