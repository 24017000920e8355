// The one list of operator cases, and random graphs, on an OpenCL device.
#include "backends/cases/cases.h"
#include "support/opencl.h"
#include "support/random_graph.h"

namespace fuselet::test {
namespace {

bool has_only_a_cpu_kernel(const PlanStep& step) {
  constexpr std::array causes{"FindTrue", "soft suppression", "64-bit", "RoiAlign", "RoiPool"};
  return std::ranges::any_of(
      causes, [&](const char* cause) { return step.reason.find(cause) != std::string::npos; });
}

Cases all_cases() {
  Cases all;
  for (const auto list :
       {product_cases, fusion_cases, signal_cases, reduction_cases, elementwise_cases,
        movement_cases, aliasing_cases, transformer_cases, detection_cases}) {
    std::ranges::move(list(), std::back_inserter(all));
  }
  return all;
}

/// Each graph takes a compilation, so by default a case has one, whose type the first seed picks.
int64_t graphs_per_case() {
  const char* count = std::getenv("FUSELET_TEST_OPENCL_GRAPHS");
  return count != nullptr ? std::stoll(count) : 1;
}

class OpenclCase : public OnOpencl, public testing::WithParamInterface<size_t> {
 protected:
  /// The families take turns, since any device can run any family's kernels.
  void take_family(size_t turn) {
    target.family = &opencl::families()[turn % opencl::families().size()];
    if (target.limits.dot_products == opencl::Dialect::absent && turn % 2 == 0)
      target.limits.dot_products = opencl::Dialect::plain;
    // The embedded profile promises no more.
    if (turn % 3 == 1) target.limits.parameter_bytes = 256;
  }
};

const Cases& listed_cases() {
  static const Cases cases = all_cases();
  return cases;
}

TEST_P(OpenclCase, AgreesWithTheReference) {
  const Case& one = listed_cases()[GetParam()];
  const int64_t types = std::ssize(one.dtypes);

  for (int64_t graph = 0; graph < std::min(graphs_per_case(), one.seeds * types); ++graph) {
    const int64_t turn = GTEST_FLAG_GET(random_seed) + graph;
    const auto seed = static_cast<int>(turn / types);
    take_family(GetParam() / 3 + seed);
    // The host decodes a detector's boxes in double precision.
    const Agreement agreement = one.name == "detection" ? Agreement::overall : one.agreement;
    for (const PlanStep& step :
         expect_right(one.recipe, one.dtypes[(GetParam() + turn) % types], seed, agreement)) {
      EXPECT_TRUE(step.backend == "opencl" || has_only_a_cpu_kernel(step))
          << step.kernel << ": " << step.reason;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, OpenclCase, testing::Range<size_t>(0, listed_cases().size()),
                         [](const auto& number) { return listed_cases()[number.param].name; });

class OpenclGraph : public OpenclCase {};

TEST_P(OpenclGraph, AgreesWithTheReference) {
  take_family(GetParam());
  for (int64_t graph = 0; graph < graphs_per_case(); ++graph) {
    const auto seed = static_cast<int>(GTEST_FLAG_GET(random_seed) + 1000 * GetParam() + graph);
    for (const PlanStep& step : expect_right(random_graph, DataType::float32, seed))
      EXPECT_EQ(step.reason, "");
  }
}

INSTANTIATE_TEST_SUITE_P(Random, OpenclGraph, testing::Range<size_t>(0, 18));

}  // namespace
}  // namespace fuselet::test
