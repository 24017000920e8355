// An output of a convolution depends only on its own window, on every tier.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "support/guards.h"
#include "support/running.h"
#include "support/tiers.h"

namespace fuselet::test {
namespace {

/// Noise with stretches of silence and of faint values, and a few outliers.
std::vector<double> uneven_elements(Builder& b, const Shape& shape) {
  std::vector<double> elements(element_count(shape));
  double scale = 1;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (i % shape.back() == 0 && b.one_in(40)) scale = b.pick({1.0, 1.0, 0.0, 1e-5});
    elements[i] = scale * b.uniform(-1, 1);
  }
  for (int i = 0; i < 3; ++i) {
    elements[b.between(0, std::ssize(elements) - 1)] =
        b.pick({1e3, -1e6, 1e37, infinity, -infinity, std::numeric_limits<double>::quiet_NaN()});
  }
  return elements;
}

/// Gives the convolution, and for each output the sum of its window's magnitudes.
Values uneven_convolution(Builder& b, bool has_infinite_weight) {
  Shape shape{b.between(1, 2), b.between(2, 18), b.between(2, 18), b.pick({16, 21, 64})};
  Window window(2, {.size = 3, .pad_before = 1, .pad_after = b.between(1, 3)});
  if (b.one_in(4)) {
    shape.insert(shape.begin() + 1, b.between(1, 3));
    window.insert(window.begin(), b.window_axis(shape[1], 3));
  }
  if (b.one_in(2) && !has_infinite_weight) {
    // Any other window may be transformed along its rows.
    shape = {b.between(1, 2), b.between(40, 90), b.pick({32, 43})};
    window = {{b.between(3, 11), 1, b.between(1, 3), b.between(0, 9), b.between(0, 9)}};
    if (b.one_in(2)) {
      shape.insert(shape.begin() + 1, b.between(2, 5));
      window.insert(window.begin(), b.window_axis(shape[1], 5));
    }
  } else if (has_infinite_weight) {
    shape = {1, 14, 14, 32};
    window = {{3}, {b.pick({3, 6})}};
  }
  const Value x = b.input({DataType::float32, shape}, uneven_elements(b, shape));
  Shape filter{b.pick({32, 41})};
  for (const WindowAxis& along : window) filter.push_back(along.size);
  filter.push_back(shape.back());
  std::vector<double> weights(element_count(filter));
  for (double& weight : weights) weight = b.uniform(-1, 1);
  if (has_infinite_weight) weights[b.between(0, std::ssize(weights) - 1)] = infinity;
  const Value y = conv(x, b.graph().constant(DataType::float32, filter, weights), {}, {window});
  filter[0] = 1;
  return {y, conv(compute(ScalarOp::abs, {x}), b.constant({DataType::float32, filter}, 1, 1), {},
                  {window})};
}

TEST(Convolution, KeepsOutliersAndSilenceWithinTheirWindows) {
  std::vector<kernels::Kernels> tables = emulated_tiers();
  for (const Tier tier : tested_tiers()) tables.push_back(kernels::kernels_for(tier));
  Workspace three(3);
  std::string kernels;
  for (int seed = 0; seed < seed_count(40); ++seed) {
    const auto example = [&] {
      return Builder::build([&](Builder& b) { return uneven_convolution(b, seed % 8 == 7); },
                            DataType::float32, seed);
    };
    const Tensors expected = Runner(example(), plain_reference()).run();
    const std::vector<double> wanted = expected[0].reals();
    const std::vector<double> sizes = expected[1].reals();
    for (const kernels::Kernels& table : tables) {
      SCOPED_TRACE(text("{}, seed {}", table.name, seed));
      Runner runner(example(), {{with_guarded_scratch(make_cpu_backend({table, 1 << 20}))}});
      for (const PlanStep& step : runner.steps()) kernels += step.kernel;
      const Tensors alone = runner.run();
      const std::vector<double> got = alone[0].reals();
      for (size_t i = 0; i < got.size(); ++i) {
        if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
        ASSERT_TRUE(std::isfinite(wanted[i])) << got[i] << " in place of " << wanted[i];
        ASSERT_NEAR(got[i], wanted[i], 2e-5 * sizes[i / expected[0].type.shape.back()]) << i;
      }
      EXPECT_EQ(difference(runner.run(three), alone, Agreement::same_value), "");
    }
  }
  if (seed_count(40) < 40) return;
  EXPECT_NE(kernels.find("winograd1x4"), std::string::npos);
  EXPECT_NE(kernels.find("winograd2x2"), std::string::npos);
  EXPECT_NE(kernels.find("winograd4x4"), std::string::npos);
}

}  // namespace
}  // namespace fuselet::test
