#include <gtest/gtest.h>

#include "backends/cpu/cpu_backend.h"
#include "kernels/dispatch.h"
#include "support/builder.h"

namespace fuselet::test {
namespace {

/// Why the CPU backend refuses a product of these inputs, or empty if it does not.
std::string refusal_of_product(const TensorType& x, const TensorType& weights) {
  const auto backend = make_cpu_backend({kernels::kernels_for(Tier::portable), 1 << 20});
  std::string reason;
  Builder::build([&](Builder& b) -> Values {
    const Value y = emit(MatMul{}, {b.input(x), b.input(weights), {}, {}, {}});
    const Offer offer = backend->match(*y.producer(), {});
    if (const auto* refusal = std::get_if<Refusal>(&offer)) reason = refusal->reason;
    return {y};
  });
  return reason;
}

TEST(CpuBackend, NamesWhyItRefusesAMatrixProduct) {
  EXPECT_EQ(refusal_of_product({DataType::float64, {2, 3}}, {DataType::float64, {3, 4}}),
            "there is no kernel for float64 elements");
  EXPECT_EQ(refusal_of_product({DataType::int16, {2, 3}}, {DataType::int8, {3, 4}}),
            "its sums may need 64 bits");

  EXPECT_EQ(refusal_of_product({DataType::int8, {5, 2, 3}}, {DataType::int8, {3, 4}}), "");
}

}  // namespace
}  // namespace fuselet::test
