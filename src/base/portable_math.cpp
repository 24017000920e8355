#include "base/portable_math.h"

#include <array>
#include <cmath>
#include <numbers>

namespace fuselet::portable {
namespace {

// Constants split so that a small integer times the first part is exact.
constexpr double ln2_high = 0x1.62e42fee00000p-1;
constexpr double ln2_low = 0x1.a39ef35793c76p-33;
constexpr double half_pi_high = 0x1.921fb54400000p+0;
constexpr double half_pi_low = 0x1.0b4611a626331p-34;

constexpr auto inverse_factorials = [] {
  std::array<double, 20> values{1};
  for (size_t n = 1; n < values.size(); ++n) values[n] = values[n - 1] / static_cast<double>(n);
  return values;
}();

/// exp(x) - 1 for |x| <= 0.35.
double small_expm1(double x) {
  double sum = 0;
  for (int n = 14; n >= 1; --n) sum = (sum + inverse_factorials[n]) * x;
  return sum;
}

/// sin(x + quarter_turns * pi / 2).
double shifted_sin(double x, int quarter_turns) {
  const double turns = std::nearbyint(x * (2 / std::numbers::pi));
  const double rest = (x - turns * half_pi_high) - turns * half_pi_low;
  const int quadrant = (static_cast<int>(turns) + quarter_turns) & 3;
  const bool sine = quadrant % 2 == 0;
  double sum = 0;
  for (int n = sine ? 19 : 18; n >= 0; n -= 2) sum = inverse_factorials[n] - sum * rest * rest;
  if (sine) sum *= rest;
  return quadrant >= 2 ? -sum : sum;
}

}  // namespace

double exp(double x) {
  if (std::isnan(x)) return x;
  if (std::fabs(x) > 800) return x > 0 ? HUGE_VAL : 0;
  const double twos = std::nearbyint(x * std::numbers::log2e);
  return std::ldexp(1 + small_expm1((x - twos * ln2_high) - twos * ln2_low),
                    static_cast<int>(twos));
}

double log(double x) {
  if (x <= 0 || !std::isfinite(x)) return std::log(x);
  int twos = 0;
  double fraction = std::frexp(x, &twos);
  if (fraction < std::numbers::sqrt2 / 2) {
    fraction *= 2;
    --twos;
  }
  const double ratio = (fraction - 1) / (fraction + 1);
  double sum = 0;
  for (int n = 21; n >= 1; n -= 2) sum = sum * ratio * ratio + 1.0 / n;
  return twos * ln2_high + (2 * ratio * sum + twos * ln2_low);
}

double tanh(double x) {
  const double doubled = -2 * std::fabs(x);
  const double less_one = doubled > -0.35 ? small_expm1(doubled) : exp(doubled) - 1;
  return std::copysign(less_one / (less_one + 2), x);
}

double erf(double x) {
  if (std::fabs(x) > 6) return std::copysign(1.0, x);
  // Every term of this series has the sign of x, so nothing cancels.
  double sum = x;
  double term = x;
  for (int n = 3; std::fabs(term) > 1e-17 * std::fabs(sum); n += 2) {
    term *= 2 * x * x / n;
    sum += term;
  }
  return 2 * std::numbers::inv_sqrtpi * exp(-x * x) * sum;
}

double sin(double x) { return std::fabs(x) < 1e6 ? shifted_sin(x, 0) : std::sin(x); }
double cos(double x) { return std::fabs(x) < 1e6 ? shifted_sin(x, 1) : std::cos(x); }

double pow(double base, double exponent) {
  const bool whole = exponent == std::floor(exponent);
  if (base == 0 || !std::isfinite(base) || !std::isfinite(exponent) || (base < 0 && !whole)) {
    return std::pow(base, exponent);  // IEEE 754 fixes all of these.
  }
  if (whole && std::fabs(exponent) <= 64) {
    double result = 1;
    for (int n = static_cast<int>(std::fabs(exponent)); n > 0; n /= 2, base *= base) {
      if (n % 2 == 1) result *= base;
    }
    return exponent < 0 ? 1 / result : result;
  }
  const double magnitude = exp(exponent * log(std::fabs(base)));
  return base < 0 && std::fmod(exponent, 2) != 0 ? -magnitude : magnitude;
}

}  // namespace fuselet::portable
