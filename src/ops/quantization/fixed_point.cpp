#include "ops/quantization/fixed_point.h"

#include <array>
#include <cmath>

#include "base/text.h"

namespace fuselet::fixed_point {
namespace {

constexpr int64_t almost_one = 32767;
/// 1 with two integer bits.
constexpr int64_t one_of_four = 1 << 13;

constexpr auto times = times_fraction<int16_t>;

/// exp(-x) for x > 0. Whole quarters come from a table, and the rest from a series around -1/8.
int64_t exp_of_minus(int64_t x, int integer_bits) {
  const int quarter_bit = 13 - integer_bits;
  const int64_t quarters = (x - 1) >> quarter_bit;
  if (quarters >= 64) return 0;
  const int64_t t = (((quarters << quarter_bit) - x) << integer_bits) + (1 << 12);
  const int64_t square = times(t, t);
  constexpr int64_t third = 10923;
  const int64_t higher_terms =
      shift_down(times(shift_down(times(square, square), 2) + times(square, t), third) + square, 1);
  constexpr int64_t exp_of_minus_eighth = 28918;
  int64_t y = saturate<int16_t>(exp_of_minus_eighth + times(exp_of_minus_eighth, t + higher_terms));
  // exp(-1/4), exp(-1/2), exp(-1), and so on.
  constexpr std::array<int64_t, 6> factors{25520, 19875, 12055, 4435, 600, 11};
  for (size_t bit = 0; bit < factors.size(); ++bit) {
    if ((quarters >> bit & 1) != 0) y = times(y, factors[bit]);
  }
  return y;
}

/// 2 / (1 + x) with two integer bits, by three of Newton's steps from 48/17 - 32/17 * (1 + x) / 2.
int64_t two_over_one_plus(int64_t x) {
  const int64_t divisor = shift_down(x + almost_one, 1);
  int64_t y = 23130 + times(divisor, -15420);
  for (int step = 0; step < 3; ++step) {
    y += saturate<int16_t>(times(y, one_of_four - times(divisor, y)) << 2);
  }
  return y;
}

}  // namespace

Multiplier Multiplier::of(double factor) {
  require(factor >= 0 && factor < 0x1p30, "the scales give the factor {}, which is out of range",
          factor);
  int exponent = 0;
  int64_t fraction = std::llround(std::frexp(factor, &exponent) * 0x1p31);
  if (fraction == int64_t{1} << 31) {
    fraction /= 2;
    ++exponent;
  }
  return exponent < -31 ? Multiplier{} : Multiplier{static_cast<int32_t>(fraction), exponent};
}

Multiplier Multiplier::inverse_root(int64_t x) {
  if (x <= 1) return {std::numeric_limits<int32_t>::max(), 0};
  int exponent = -11;
  for (; x >= 1 << 29; x /= 4) --exponent;
  for (; x < 1 << 27; x *= 4) ++exponent;
  // Five of Newton's steps from 1, with three integer bits.
  constexpr auto wide_times = times_fraction<int32_t>;
  constexpr int64_t one = 1 << 28;
  const int64_t half = shift_down(x >> 1, 1);
  int64_t y = one;
  for (int step = 0; step < 5; ++step) {
    const int64_t cube = saturate<int32_t>(wide_times(wide_times(y, y), y) << 6);
    y = saturate<int32_t>((wide_times(one + one / 2, y) - wide_times(half, cube)) << 3);
  }
  constexpr int64_t root_of_half = 1518500250;
  return {static_cast<int32_t>(wide_times(y, root_of_half) << std::max(exponent, 0)),
          std::min(exponent, 0)};
}

int64_t sigmoid(int64_t x, int integer_bits) {
  if (x == 0) return 1 << 14;
  const int64_t y =
      saturate<int16_t>(2 * two_over_one_plus(exp_of_minus(std::abs(x), integer_bits)));
  return x > 0 ? y : almost_one - y;
}

int64_t tanh(int64_t x, int integer_bits) {
  if (x == 0) return 0;
  // With one more integer bit, the same bits mean 2x.
  const int64_t decay = exp_of_minus(std::abs(x), integer_bits + 1);
  const int64_t y = saturate<int16_t>(4 * (two_over_one_plus(decay) - one_of_four));
  return x > 0 ? y : -y;
}

}  // namespace fuselet::fixed_point
