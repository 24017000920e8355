#include <gtest/gtest.h>

#include "backends/cpu/cpu_backend.h"
#include "kernels/dispatch.h"
#include "ops/elementwise.h"
#include "support/guards.h"
#include "support/running.h"
#include "support/tiers.h"

namespace fuselet::test {
namespace {

/// Operands that bf16 holds exactly, so the results must be those of float32.
Values product_of_small_integers(Builder& b) {
  const auto whole = [&](const Shape& shape) {
    std::vector<double> elements(element_count(shape));
    for (double& element : elements) element = static_cast<double>(b.between(-100, 100));
    return elements;
  };
  const Shape image{1, b.between(2, 9), b.between(2, 9), 2 * b.channels(40)};
  const Value x = b.input({DataType::float32, image}, whole(image));
  const int64_t size = b.between(1, 2);
  const Shape filter{b.channels(), size, size, image.back()};
  const Value y = conv(x, b.graph().constant(DataType::float32, filter, whole(filter)), {},
                       {same_window(x, size)});
  return {clamp(y, 0, infinity)};
}

TEST(FastMath, MultipliesInBfloat16WithFloatSums) {
  std::vector<kernels::Kernels> tables = emulated_tiers();
  tables.push_back(kernels::kernels_for(native_tier()));
  std::erase_if(tables, [](const auto& table) { return table.bfloats.stage == nullptr; });
  if (tables.empty()) GTEST_SKIP() << "the processor lacks bf16";

  for (int seed = 0; seed < 24; ++seed) {
    const auto build = [&] {
      return Builder::build(product_of_small_integers, DataType::float32, seed);
    };
    const Tensors expected = Runner(build(), plain_reference()).run();
    for (const kernels::Kernels& table : tables) {
      Runner runner(build(), {{with_guarded_scratch(make_cpu_backend({table, 1 << 20, true}))}});
      EXPECT_NE(runner.steps()[0].kernel.find("bf16"), std::string::npos);
      EXPECT_EQ(difference(runner.run(), expected, Agreement::same_value), "")
          << table.name << ", seed " << seed;
    }
  }
}

}  // namespace
}  // namespace fuselet::test
