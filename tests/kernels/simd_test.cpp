#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/simd_probe.h"
#include "support/guards.h"
#include "support/random.h"
#include "support/tiers.h"

namespace fuselet::kernels {
namespace {

using Limits = std::numeric_limits<float>;

class Simd : public testing::TestWithParam<Tier> {
 protected:
  static SimdProbe probe() {
#if defined(__x86_64__) || defined(__aarch64__)
    if (has_bfloats(GetParam())) return bf16::simd_probe();
#endif
#define FUSELET_PROBE(tier) tier::simd_probe,
    constexpr SimdProbe (*probes[])() = {FUSELET_FOR_TIERS(FUSELET_PROBE)};
    return probes[static_cast<int>(GetParam())]();
  }

  /// In a run every tier takes a denormal as zero. The NEON of 32-bit Arm does so outside one too.
  static bool flushes_inputs() {
#if defined(__arm__)
    return GetParam() == Tier::neon;
#else
    return false;
#endif
  }

  /// Over floats of every exponent and both signs, and densely where the functions bend.
  static void expect_accurate(MathFunction function, double (*exact)(double)) {
    std::vector<float> xs{Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), 1, -0.0F};
    for (uint64_t word = 0; word >> 32 == 0; word += 65'521) {
      xs.push_back(std::bit_cast<float>(static_cast<uint32_t>(word)));
    }
    for (int i = -90'000; i <= 90'000; ++i) xs.push_back(static_cast<float>(i) / 997);
    xs.resize(round_up(std::ssize(xs), 16));
    std::vector<float> ys = xs;
    probe().apply(function, ys.data(), std::ssize(ys));
    for (size_t i = 0; i < xs.size(); ++i) {
      const bool is_zero = flushes_inputs() && std::fabs(xs[i]) < Limits::min();
      const double wanted = exact(is_zero ? std::copysign(0.0F, xs[i]) : xs[i]);
      const bool near =
          std::fabs(ys[i] - wanted) <= 1e-6 * std::fabs(wanted) && std::isfinite(wanted);
      const bool flushed = std::fabs(wanted) < Limits::min() && std::fabs(ys[i]) < Limits::min();
      if (near || flushed || ys[i] == static_cast<float>(wanted) ||
          (std::isnan(wanted) && std::isnan(ys[i])))
        continue;
      FAIL() << "at " << xs[i] << " it gives " << ys[i] << ", not " << wanted;
    }
  }
};

SimdOperands random_operands(test::Random& random) {
  SimdOperands operands{};
  for (auto& row : operands.reals) {
    for (float& real : row) {
      const float special = random.pick({0.0F, 0.25F, 0.5F, 1.5F, 2.5F, 8388607.5F, 8388609.0F,
                                         Limits::infinity(), Limits::quiet_NaN()});
      real = random.pick({special, -special, std::bit_cast<float>(random.word()),
                          static_cast<float>(random.uniform(-300, 300))});
    }
  }
  for (auto& row : operands.tame) {
    for (float& real : row) real = static_cast<float>(random.between(-2000, 2000)) / 2;
  }
  for (auto& row : operands.words) {
    for (int32_t& word : row) {
      const uint32_t extreme =
          random.pick({0x80008000U, 0x7fff7fffU, 0x80808080U, 0x7f7f7f7fU, ~0U, 0x80000000U});
      word = static_cast<int32_t>(
          random.pick({extreme, random.word(), static_cast<uint32_t>(random.between(-300, 300))}));
    }
  }
  for (uint8_t& entry : operands.table) entry = static_cast<uint8_t>(random.word());
  operands.format.zero_point = static_cast<int>(random.between(0, 255));
  operands.format.min = static_cast<int>(random.pick<int64_t>({0, random.between(0, 128)}));
  operands.format.max = static_cast<int>(random.pick<int64_t>({255, random.between(128, 255)}));
  operands.format.flip = random.pick({0, 0x80});
  return operands;
}

TEST_P(Simd, EachIntrinsicComputesWhatItsPortableBodyDoes) {
  test::Random random(1);
  const test::GuardedBytes memory(64);
  for (std::byte& byte : memory.bytes()) byte = static_cast<std::byte>(random.word());
  for (int round = 0; round < 500 && !HasFailure(); ++round) {
    SimdOperands operands = random_operands(random);
    operands.fence = reinterpret_cast<const uint8_t*>(memory.data()) + 64;
    probe().compare(operands,
                    [](const char* operation, const void* native, const void* portable, int bytes) {
                      EXPECT_EQ(std::memcmp(native, portable, bytes), 0) << operation;
                    });
  }
}

TEST_P(Simd, ExpIsAccurate) {
  expect_accurate(MathFunction::exp, [](double x) { return std::exp(x); });
}
TEST_P(Simd, LogIsAccurate) {
  expect_accurate(MathFunction::log, [](double x) { return std::log(x); });
}
TEST_P(Simd, SigmoidIsAccurate) {
  expect_accurate(MathFunction::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); });
}
TEST_P(Simd, TanhIsAccurate) {
  expect_accurate(MathFunction::tanh, [](double x) { return std::tanh(x); });
}
TEST_P(Simd, SineAndCosineAreAccurate) {
  expect_accurate(MathFunction::sin, [](double x) { return std::sin(x); });
  expect_accurate(MathFunction::cos, [](double x) { return std::cos(x); });
}
TEST_P(Simd, ErfIsAccurate) {
  expect_accurate(MathFunction::erf, [](double x) { return std::erf(x); });
}

INSTANTIATE_TEST_SUITE_P(Tiers, Simd, testing::ValuesIn(test::tested_tiers()),
                         [](const auto& tier) { return std::string(to_text(tier.param)); });

}  // namespace
}  // namespace fuselet::kernels
