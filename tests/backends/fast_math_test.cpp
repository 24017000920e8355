#include <gtest/gtest.h>

#include <algorithm>
#include "backends/cases/cases.h"
#include "backends/cpu/cpu_backend.h"
#include "kernels/dispatch.h"
#include "ops/math/elementwise.h"
#include "support/guards.h"
#include "support/running.h"
#include "support/tiers.h"

namespace fuselet::test {
namespace {

/// With `exact`, bf16 holds the operands and float32 their sums.
Values product(Builder& b, int64_t channels, bool exact) {
  const auto numbers = [&](const Shape& shape) {
    std::vector<double> elements(element_count(shape));
    for (double& element : elements)
      element = static_cast<double>(b.between(-100, 100)) / (exact ? 1 : 7);
    return elements;
  };
  const auto constant = [&](const Shape& shape) {
    return b.graph().constant(DataType::float32, shape, numbers(shape));
  };
  const Shape image{1, b.pick({1, 2, 9, 20}), b.pick({1, 2, 7, 17}), channels};
  const Value x = b.input({DataType::float32, image}, numbers(image));
  const Window window{b.window_axis(image[1], 3), b.window_axis(image[2], 3)};
  const Shape filter{b.channels(), window[0].size, window[1].size, channels};
  const Value y = conv(x, constant(filter), constant({filter[0]}), {window});
  return {clamp(y + b.input({DataType::float32, y.shape()}, numbers(y.shape())), 0, infinity)};
}

class FastMath : public testing::Test {
 protected:
  void SetUp() override {
    for (const Tier tier : tested_tiers()) tables_.push_back(kernels::kernels_for(tier));
    std::erase_if(tables_, [](const auto& table) { return table.bfloats.stage == nullptr; });
    if (tables_.empty()) GTEST_SKIP() << "the processor lacks bf16";
  }

  static Example example(int seed, int64_t channels, bool exact) {
    return Builder::build([=](Builder& b) { return product(b, channels, exact); },
                          DataType::float32, seed);
  }
  static PlanOptions on(const kernels::Kernels& table) {
    return {{with_guarded_scratch(make_cpu_backend({table, 1 << 20, true}))}};
  }

  std::vector<kernels::Kernels> tables_ = emulated_tiers();
};

TEST_F(FastMath, MultipliesInBfloat16WithFloatSums) {
  for (int seed = 0; seed < 48; ++seed) {
    // AMX gains only on the first four.
    const int64_t channels = std::array{16, 20, 48, 64, 2, 6, 14, 34}[seed % 8];
    const Tensors expected = Runner(example(seed, channels, true), plain_reference()).run();
    for (const kernels::Kernels& table : tables_) {
      SCOPED_TRACE(text("{}, seed {}", table.name, seed));
      Runner runner(example(seed, channels, true), on(table));
      const std::string kernel = runner.steps()[0].kernel;
      EXPECT_EQ(kernel.find("bf16") != std::string::npos,
                seed % 8 < 4 || !std::string_view(table.name).ends_with("amx"))
          << kernel;
      EXPECT_EQ(difference(runner.run(), expected, Agreement::same_value), "");
    }
  }
}

TEST_F(FastMath, GivesTheSameBitsOnAnyNumberOfThreads) {
  Workspace three{3, true};
  for (int seed = 0; seed < 16; ++seed) {
    for (const kernels::Kernels& table : tables_) {
      Runner runner(example(seed, 64, false), on(table));
      const Tensors alone = runner.run();
      EXPECT_EQ(difference(runner.run(three), alone, Agreement::same_bits), "")
          << table.name << ", seed " << seed;
    }
  }
}

// The operands are so small that fp16 holds every partial sum, so the results must be exact.
TEST(HalfPrecision, MultipliesInFloat16) {
  const auto small_product = [](Builder& b) -> Values {
    const auto numbers = [&](const Shape& shape) {
      std::vector<double> elements(element_count(shape));
      for (double& element : elements) element = static_cast<double>(b.between(-3, 3));
      return elements;
    };
    const Shape image{1, b.pick({1, 2, 9}), b.pick({1, 7, 17}), b.pick({2, 6, 16, 46, 300})};
    const Window window{b.window_axis(image[1], 2), b.window_axis(image[2], 3)};
    const Shape filter{b.between(1, 56), window[0].size, window[1].size, image[3]};
    return {conv(b.input({DataType::float32, image}, numbers(image)),
                 b.graph().constant(DataType::float32, filter, numbers(filter)),
                 b.graph().constant(DataType::float32, {filter[0]}, numbers({filter[0]})),
                 {window})};
  };
  const CpuTarget target{.kernels = kernels::kernels_for(native_tier()),
                         .cache_bytes = 1 << 20,
                         .half_precision = true};
  for (int seed = 0; seed < 48; ++seed) {
    const auto example = [&] { return Builder::build(small_product, DataType::float32, seed); };
    Runner runner(example(), {{with_guarded_scratch(make_cpu_backend(target))}});
    const std::string kernel = runner.steps()[0].kernel;
    EXPECT_EQ(kernel.find("_f16") != std::string::npos, has_halves()) << kernel;
    const Tensors expected = Runner(example(), plain_reference()).run();
    EXPECT_EQ(difference(runner.run(), expected,
                         has_halves() ? Agreement::same_value : Agreement::overall),
              "")
        << "seed " << seed;
  }
}

TEST(LargeWindows, GoThroughTheFourierTransformOnlyUnderFastMath) {
  for (int seed = 0; seed < seed_count(6); ++seed) {
    const auto example = [&] {
      return Builder::build(conv_with_a_large_window, DataType::float32, seed);
    };
    const auto uses_fourier = [](const Runner& runner) {
      return std::ranges::any_of(runner.steps(), [](const PlanStep& step) {
        return step.kernel.find("fourier") != std::string::npos;
      });
    };
    EXPECT_FALSE(uses_fourier(Runner(example(), native_cpu())));
    const Tensors expected = Runner(example(), plain_reference()).run();
    int transforms = 0;
    for (const Tier tier : tested_tiers()) {
      kernels::Kernels table = kernels::kernels_for(tier);
      table.bfloats = {};
      Runner runner(example(), {{make_cpu_backend({table, 1 << 20, true})}});
      transforms += uses_fourier(runner) ? 1 : 0;
      EXPECT_EQ(difference(runner.run(), expected, Agreement::overall), "") << table.name;
    }
    if (seed == 0) {
      EXPECT_GT(transforms, 0);
    }
  }
}

}  // namespace
}  // namespace fuselet::test
