// The kernels for tensor cores, on those or on their plain form.
#include "backends/cases/cases.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/view.h"
#include "ops/sequence/attention.h"
#include "support/opencl.h"

namespace fuselet::test {
namespace {

class OpenclMatrixUnits : public OnOpencl {
 protected:
  /// The plain form takes the tilings in turn, as it would be too slow to try each on everything.
  void expect_on_units(const Builder::Recipe& recipe, DataType dtype, int seed) {
    const std::span all = opencl::families()[0].matrix_tilings;
    use_matrix_units(all.subspan(all.size() - 1 - seed * 5 % all.size(), 1));
    target.fast_math = true;
    const auto on_units = [](const PlanStep& step) {
      return step.kernel.find("matrix_units") != std::string::npos;
    };
    EXPECT_TRUE(
        std::ranges::any_of(expect_right(recipe, dtype, seed, Agreement::in_halves), on_units))
        << "seed " << seed;
  }

  static int seeds() { return std::getenv("FUSELET_TEST_OPENCL_GRAPHS") != nullptr ? 21 : 2; }
};

/// The second layer finds its input in memory as it wants it, and the first does not.
Values two_layers(Builder& b) {
  const Value x =
      b.activation({b.between(1, 2), b.between(5, 9), b.between(5, 9), b.pick({3, 5, 16})});
  const Value first =
      b.passed_on(clamp(b.convolve(x, b.pick({32, 48}), {same_window(x, 3)}), 0, 2));
  return {b.stored(b.convolve(first, b.pick({17, 40, 64}), {same_window(first, b.pick({1, 3}))}))};
}

TEST_F(OpenclMatrixUnits, ConvolveHalves) {
  for (int seed = 0; seed < seeds(); ++seed) expect_on_units(two_layers, DataType::float32, seed);
}

TEST_F(OpenclMatrixUnits, ConvolveBytesExactly) {
  for (int seed = 0; seed < seeds(); ++seed) expect_on_units(two_layers, DataType::int8, seed + 1);
}

TEST_F(OpenclMatrixUnits, MultiplyTwoTensors) {
  for (int seed = 0; seed < seeds() / 2; ++seed) {
    expect_on_units(
        [](Builder& b) -> Values {
          const int64_t depth = b.between(1, 70);
          return {matmul(b.activation({2, b.between(8, 40), depth}),
                         b.activation({2, depth, b.between(16, 40)}))};
        },
        DataType::float32, seed);
  }
}

TEST_F(OpenclMatrixUnits, Attend) {
  for (int seed = 0; seed < seeds(); ++seed) {
    expect_on_units(
        [](Builder& b) -> Values {
          const int64_t queries = b.between(8, 80);
          const int64_t keys = queries + b.between(0, 70);
          const int64_t size = b.pick({16, 20, 32});
          AttentionInputs in{b.activation({1, 2, queries, size}), b.activation({1, 1, keys, size}),
                             b.activation({1, 1, keys, b.pick({16, 20})})};
          if (b.one_in(2)) in.add_bias(b.activation({queries, keys}));
          if (b.one_in(2)) in.keep_before(iota(b.graph(), queries, 1) + (keys - queries + 1.0));
          return {attend({.scale = 0.25}, in)};
        },
        DataType::float32, seed);
  }
}

}  // namespace
}  // namespace fuselet::test
