// What each `ScalarOp` means, before the result is rounded or wraps to its type.
#pragma once

#include <cmath>

#include "base/portable_math.h"
#include "base/scalar_program.h"

namespace fuselet {

inline int64_t integer_pow(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto left = static_cast<uint64_t>(exponent); left != 0; left /= 2, square *= square) {
    if (left % 2 == 1) result *= square;
  }
  return static_cast<int64_t>(result);
}

/// `wide` says that the bits are those of a uint64.
[[gnu::always_inline]] inline int64_t integer_result(ScalarOp op, int64_t a, int64_t b, bool wide) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool less = wide ? x < y : a < b;
  const bool negative = a < 0 && !wide;
  const auto bits = [](uint64_t result) { return static_cast<int64_t>(result); };
  // clang-format off
  switch (op) {
    case ScalarOp::neg: return bits(0 - x);
    case ScalarOp::abs: return negative ? bits(0 - x) : a;
    case ScalarOp::sign: return negative ? -1 : int64_t{a != 0};
    case ScalarOp::bit_not: return ~a;
    case ScalarOp::add: return bits(x + y);
    case ScalarOp::sub: return bits(x - y);
    case ScalarOp::mul: return bits(x * y);
    case ScalarOp::div:
      if (b == 0) return 0;
      if (wide) return bits(x / y);
      return b == -1 ? bits(0 - x) : a / b;
    case ScalarOp::remainder:
      if (b == 0) return 0;
      if (wide) return bits(x % y);
      return b == -1 ? 0 : a % b;
    case ScalarOp::min: return less ? a : b;
    case ScalarOp::max: return less ? b : a;
    case ScalarOp::pow: return integer_pow(a, b);
    case ScalarOp::bit_and: return a & b;
    case ScalarOp::bit_or: return a | b;
    case ScalarOp::bit_xor: return a ^ b;
    case ScalarOp::shift_left: return y < 64 ? bits(x << y) : 0;
    case ScalarOp::shift_right:
      if (y >= 64) return negative ? -1 : 0;
      return wide ? bits(x >> y) : a >> y;
    case ScalarOp::equal: return int64_t{a == b};
    case ScalarOp::less: return int64_t{less};
    case ScalarOp::less_equal: return int64_t{less || a == b};
    default: return a;  // Rounding leaves an integer as it is.
  }
  // clang-format on
}

[[gnu::always_inline]] inline double real_result(ScalarOp op, double a, double b) {
  // clang-format off
  switch (op) {
    case ScalarOp::neg: return -a;
    case ScalarOp::abs: return std::fabs(a);
    case ScalarOp::sign: return a == 0 || std::isnan(a) ? a : std::copysign(1.0, a);
    case ScalarOp::floor: return std::floor(a);
    case ScalarOp::ceil: return std::ceil(a);
    case ScalarOp::round: return std::nearbyint(a);
    case ScalarOp::sqrt: return std::sqrt(a);
    case ScalarOp::exp: return portable::exp(a);
    case ScalarOp::log: return portable::log(a);
    case ScalarOp::sigmoid: return 1 / (1 + portable::exp(-a));
    case ScalarOp::tanh: return portable::tanh(a);
    case ScalarOp::erf: return portable::erf(a);
    case ScalarOp::sin: return portable::sin(a);
    case ScalarOp::cos: return portable::cos(a);
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::div: return a / b;
    case ScalarOp::remainder: return std::fmod(a, b);
    case ScalarOp::min: return a < b || std::isnan(a) ? a : b;
    case ScalarOp::max: return a > b || std::isnan(a) ? a : b;
    case ScalarOp::pow: return portable::pow(a, b);
    case ScalarOp::atan2: return std::atan2(a, b);
    case ScalarOp::equal: return a == b ? 1 : 0;
    case ScalarOp::less: return a < b ? 1 : 0;
    case ScalarOp::less_equal: return a <= b ? 1 : 0;
    default: return a * b;
  }
  // clang-format on
}

}  // namespace fuselet
