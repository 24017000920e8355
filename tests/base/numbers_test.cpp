#include <gtest/gtest.h>

#include <cmath>

#include "base/dtype.h"
#include "base/portable_math.h"
#include "support/random.h"

namespace fuselet {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// Of either sign, and of any magnitude from 2^-40 to 2^9.
std::vector<double> samples() {
  test::Random random(1);
  std::vector<double> xs(20'000);
  for (double& x : xs)
    x = std::exp2(random.uniform(random.pick({-40, -2}), 9)) * random.pick({1, -1});
  return xs;
}

void expect_same(double actual, double expected, double at) {
  EXPECT_TRUE(actual == expected || (std::isnan(actual) && std::isnan(expected)))
      << "at " << at << ": " << actual << ", not " << expected;
}

TEST(PortableMath, IsWithinItsBoundOfTheStandardLibrary) {
  for (const double x : samples()) {
    const double size = std::fabs(x);
    ASSERT_NEAR(portable::exp(x) / std::exp(x), 1, 1e-13) << x;
    ASSERT_NEAR(portable::log(size) / std::log(size), 1, 1e-13) << x;
    ASSERT_NEAR(portable::tanh(x) / std::tanh(x), 1, 1e-13) << x;
    ASSERT_NEAR(portable::erf(x) / std::erf(x), 1, 1e-13) << x;
    ASSERT_NEAR(portable::sin(x * 1000), std::sin(x * 1000), 1e-13) << x;
    ASSERT_NEAR(portable::cos(x * 1000), std::cos(x * 1000), 1e-13) << x;
    ASSERT_NEAR(portable::pow(size, 1.7) / std::pow(size, 1.7), 1, 1e-13) << x;
  }
}

TEST(PortableMath, TreatsSpecialValuesAsTheStandardLibraryDoes) {
  for (const double x : {0.0, 1e300, -1e300, infinity, -infinity, nan}) {
    expect_same(portable::exp(x), std::exp(x), x);
    expect_same(portable::tanh(x), std::tanh(x), x);
    expect_same(portable::erf(x), std::erf(x), x);
    expect_same(portable::sin(x), std::sin(x), x);
  }
  for (const double x : {0.0, 1.0, -1.0, infinity, -infinity, nan}) {
    expect_same(portable::log(x), std::log(x), x);
    for (const double y : {0.0, 0.5, -0.5, 1.0, 2.0, -3.0, infinity, -infinity, nan}) {
      SCOPED_TRACE(y);
      expect_same(portable::pow(x, y), std::pow(x, y), x);
    }
  }
}

/// IEEE 754's value of a positive half, were there no infinity.
double magnitude_of(int bits) {
  return bits < 0x400 ? std::ldexp(bits, -24) : std::ldexp(0x400 + bits % 0x400, bits / 0x400 - 25);
}

TEST(Half, HoldsEveryFiniteValueAndRoundsTiesToEven) {
  for (int bits = 0; bits < 0x7c00; ++bits) {
    const double value = magnitude_of(bits);
    const double tie = (value + magnitude_of(bits + 1)) / 2;
    ASSERT_EQ(Half(value).bits, bits);
    ASSERT_EQ(Half(-value).bits, bits | 0x8000);
    ASSERT_EQ(static_cast<double>(Half(-value)), -value);
    ASSERT_EQ(Half(tie).bits, bits + bits % 2);
    ASSERT_EQ(Half(std::nextafter(tie, 0)).bits, bits);
    ASSERT_EQ(Half(std::nextafter(tie, infinity)).bits, bits + 1);
  }
}

TEST(Half, KeepsInfinityAndNan) {
  EXPECT_EQ(static_cast<double>(Half(-infinity)), -infinity);
  EXPECT_EQ(static_cast<double>(Half(1e300)), infinity);
  EXPECT_TRUE(std::isnan(static_cast<double>(Half(nan))));
}

}  // namespace
}  // namespace fuselet
