// Elementary functions on vectors. The polynomials are minimax fits for relative error. All are
// within a relative 1e-6 of the true value, pass NaN through, and may give 0 in place of a
// subnormal.
#pragma once

#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {

/// The coefficients start with the constant one.
template <class... Rest>
FUSELET_INLINE F32 polynomial(F32 x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return V::fma(polynomial(x, rest...), x, splat(first));
  }
}

FUSELET_INLINE F32 abs(F32 x) { return bits<F32>(bits<I32>(x) & 0x7fffffff); }
// NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself.
FUSELET_INLINE F32 min_or_nan(F32 a, F32 b) {
  if (V::passes_any_nan) return V::min(b, a);
  return b == b ? V::min(b, a) : b;
}
FUSELET_INLINE F32 max_or_nan(F32 a, F32 b) {
  if (V::passes_any_nan) return V::max(b, a);
  return b == b ? V::max(b, a) : b;
}
// NOLINTEND(misc-redundant-expression)

/// exp(x * sign) is `fraction` times two to the power `twos`.
struct SplitExp {
  FUSELET_INLINE explicit SplitExp(F32 x, float sign = 1) {
    // Adding this leaves the nearest integer in the low bits, with the bias of an exponent.
    const F32 shift = splat(0x1.8p23F + 127);
    const F32 shifted = V::fma(x, splat(sign * 1.44269504F), shift);
    const F32 whole = shifted - shift;
    const F32 rest =
        V::fma(whole, splat(sign * 2.12194440e-4F), V::fma(whole, splat(sign * -0.693359375F), x));
    fraction = polynomial(rest, 1.0F, sign * 9.999997070e-1F, 4.999914925e-1F,
                          sign * 1.666763651e-1F, 4.189796721e-2F, sign * 8.290307806e-3F);
    twos = bits<I32>(bits<U32>(shifted) - bits<U32>(shift));
    power = bits<F32>(bits<U32>(shifted) << 23);
  }

  FUSELET_INLINE static F32 power_of_two(I32 twos) {
    return bits<F32>((bits<U32>(twos) + 127) << 23);
  }

  F32 fraction;
  I32 twos;
  /// Two to the power `twos`, which is infinite from 128.
  F32 power;
};

/// The least float whose exp is not subnormal.
inline constexpr float lowest_exponent = -87.33654F;

/// For x <= 0.
FUSELET_INLINE F32 exp_of_negative(F32 x) {
  const SplitExp split(V::max(splat(lowest_exponent), x));
  return x < lowest_exponent ? F32{} : split.fraction * split.power;
}

FUSELET_INLINE F32 exp(F32 x) {
  const SplitExp split(clamp(x, splat(lowest_exponent), splat(89.0F)));
  const I32 half = split.twos >> 1;
  return x < lowest_exponent ? F32{}
                             : split.fraction * SplitExp::power_of_two(half) *
                                   SplitExp::power_of_two(split.twos - half);
}

FUSELET_INLINE F32 one_plus_exp_of_minus(F32 x) {
  const SplitExp split(clamp(x, splat(-88.7F), splat(20.0F)), -1);
  return V::fma(split.fraction, split.power, splat(1.0F));
}

FUSELET_INLINE F32 sigmoid(F32 x) {
  const F32 power = exp_of_negative(-abs(x));
  return (x < 0 ? power : splat(1.0F)) / (power + 1);
}

FUSELET_INLINE F32 tanh(F32 x) {
  x = clamp(x, splat(-9.0F), splat(9.0F));
  const F32 square = x * x;
  const F32 ratio =
      x *
      polynomial(square, 1.0F, 1.338102650e-1F, 3.495589133e-3F, 2.060909798e-5F, 1.335468124e-8F) /
      polynomial(square, 1.0F, 4.671434209e-1F, 2.587698607e-2F, 3.285636427e-4F, 7.776566809e-7F);
  return clamp(ratio, splat(-1.0F), splat(1.0F));
}

FUSELET_INLINE F32 erf(F32 x) {
  const F32 square = x * x;
  const F32 ratio = x *
                    polynomial(square, 1.128379146F, 1.904070522e-1F, 5.274880537e-2F,
                               3.765643399e-3F, 2.848835459e-4F, 2.050085698e-6F) /
                    polynomial(square, 1.0F, 5.020765973e-1F, 1.141093581e-1F, 1.496926933e-2F,
                               1.162542346e-3F, 3.809174163e-5F);
  // Exactly 1 in the tails, so that GELU is exactly 0 there.
  return abs(x) > 3.9F ? bits<F32>(bits<I32>(x) ^ bits<I32>(abs(x)) ^ bits<I32>(splat(1.0F)))
                       : ratio;
}

/// The sine, or with `is_cosine` the sine a quarter turn later.
template <bool is_cosine>
FUSELET_INLINE F32 sine(F32 x) {
  // Near a multiple of pi, floats would lose all digits of the remainder.
  using F64 = Vector<double>;
  using Narrow = Vector<float, vector_bytes / 2>;
  U32 halves[2];
  Narrow rests[2];
  repeat<2>([&](auto half) FUSELET_LAMBDA {
    constexpr double rounder = 0x1.8p52;
    const F64 wide = __builtin_convertvector((part_of<half * lanes / 2, lanes / 2>(x)), F64);
    const F64 shifted = (wide * 0.31830988618379067 + (is_cosine ? 0.5 : 0)) + rounder;
    const F64 count = shifted - rounder - (is_cosine ? 0.5 : 0);
    // The first part of pi has 28 bits, so that its product is exact.
    rests[half] = __builtin_convertvector(
        (wide - count * 0x1.921fb54p1) - count * 1.984187159361081e-9, Narrow);
    halves[half] = bits<U32>(shifted);
  });
  const F32 rest = shuffle<lanes, [](int i) { return i; }>(rests[0], rests[1]);
  const U32 sign = shuffle<lanes, [](int i) { return 2 * i; }>(halves[0], halves[1]) << 31;
  F32 result =
      bits<F32>(bits<U32>(rest * polynomial(rest * rest, 1.0F, -1.666665668e-1F, 8.333025139e-3F,
                                            -1.980741872e-4F, 2.601903036e-6F)) ^
                sign);
  const I32 is_huge = abs(x) > 0x1p24F;
  if (!any_lane(is_huge)) return result;
  for (int i = 0; i < lanes; ++i) {
    if (is_huge[i] != 0) result[i] = is_cosine ? __builtin_cosf(x[i]) : __builtin_sinf(x[i]);
  }
  return result;
}

FUSELET_INLINE F32 atan2(F32 y, F32 x) {
  constexpr float pi = 3.14159265F;
  const I32 is_steep = abs(y) > abs(x);
  const F32 low = is_steep ? abs(x) : abs(y);
  const F32 high = is_steep ? abs(y) : abs(x);
  // Two zeros count as 0, and two infinities as 1.
  const F32 ratio = low == high ? (high == 0 ? F32{} : splat(1.0F)) : low / high;
  // Beyond an eighth of pi, the series is taken around a quarter.
  const I32 is_far = ratio > 0.41421356F;
  const F32 near = is_far ? (ratio - 1) / (ratio + 1) : ratio;
  F32 angle = near * polynomial(near * near, 1.0F, -1.0F / 3, 1.0F / 5, -1.0F / 7, 1.0F / 9,
                                -1.0F / 11, 1.0F / 13, -1.0F / 15);
  angle = is_far ? angle + pi / 4 : angle;
  angle = is_steep ? pi / 2 - angle : angle;
  angle = bits<I32>(x) < 0 ? pi - angle : angle;
  return bits<F32>(bits<I32>(angle) ^ bits<I32>(y) ^ bits<I32>(abs(y)));
}

FUSELET_INLINE F32 log(F32 x) {
  const I32 tiny = x < 0x1p-126F;
  const U32 word = bits<U32>(tiny ? x * 0x1p24F : x);
  // x is `fraction` times a power of two, with the fraction from sqrt(1/2) to sqrt(2).
  const I32 twos = bits<I32>(word - 0x3f3504f3U) >> 23;
  const F32 fraction = bits<F32>(word - (bits<U32>(twos) << 23));
  const F32 ratio = (fraction - 1) / (fraction + 1);
  const F32 series =
      ratio * polynomial(ratio * ratio, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  const F32 result = V::fma(to_float(twos - (tiny & 24)), splat(0.693147181F), series);
  const F32 special = x == 0 ? splat(-__builtin_inff()) : (x < 0 ? splat(__builtin_nanf("")) : x);
  return x > 0 && x < __builtin_inff() ? result : special;
}

}  // namespace fuselet::kernels::FUSELET_TIER
