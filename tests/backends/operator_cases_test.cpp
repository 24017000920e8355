#include <gtest/gtest.h>

#include <map>
#include "backends/cases/cases.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "kernels/dispatch.h"
#include "support/guards.h"
#include "support/printer.h"
#include "support/tiers.h"

namespace fuselet::test {
namespace {

constexpr int64_t usual_cache = 1 << 20;
/// Forces every kind of blocking.
constexpr int64_t tiny_cache = 4 << 10;

/// Native tiers run with both caches. Emulated ones are slow, so they take turns by the seed.
std::vector<CpuTarget> cpu_targets(int seed) {
  std::vector<CpuTarget> targets;
  const bool rows_vary = seed % 3 == 0;
  for (const kernels::Kernels& table : emulated_tiers())
    targets.push_back({table, seed % 2 == 0 ? usual_cache : tiny_cache, false, rows_vary});
  for (const Tier tier : tested_tiers()) {
    for (const int64_t bytes : {usual_cache, tiny_cache})
      targets.push_back({kernels::kernels_for(tier), bytes, false, rows_vary});
  }
  return targets;
}

class OperatorCase : public testing::TestWithParam<Case> {
 protected:
  /// What is wrong with a run on `options`, if anything.
  std::string fault(Example example, const CpuTarget& target, const Tensors& expected) try {
    const PlanOptions options{
        {with_guarded_scratch(make_cpu_backend(target)), make_reference_backend()}};
    Runner runner(std::move(example), options);
    std::string kernels;
    std::string reason;
    for (const PlanStep& step : runner.steps()) {
      kernels += text(" [{}]", step.kernel);
      reason += step.reason;
    }
    kernels_used_[target.kernels.name] += kernels;
    if (!reason.empty()) return "it fell back: " + reason;
    const Tensors alone = runner.run(one_thread_);
    std::string found = difference(alone, expected, GetParam().agreement);
    if (!found.empty()) return found + kernels;
    Workspace& three = runs_++ % 3 == 0 ? uneven_threads_ : even_threads_;
    found = difference(runner.run(three), alone, Agreement::same_bits);
    return found.empty() ? "" : "three threads differ from one: " + found + kernels;
  } catch (const Error& error) {
    return error.what();
  }

  /// By tier.
  std::map<std::string, std::string> kernels_used_;
  Workspace one_thread_{1};
  Workspace even_threads_{3, false};
  Workspace uneven_threads_{3, true};
  int runs_ = 0;
};

TEST_P(OperatorCase, AgreesWithTheReference) {
  const std::shared_ptr<const HostBackend> reference = make_reference_backend();
  const int first = GTEST_FLAG_GET(random_seed);
  const int seeds = seed_count(GetParam().seeds);
  for (const DataType dtype : GetParam().dtypes) {
    for (int seed = first; seed < first + seeds; ++seed) {
      const auto build = [&] { return Builder::build(GetParam().recipe, dtype, seed); };
      SCOPED_TRACE(text("{}, seed {}\n{}", dtype, seed, *build().graph));
      const Tensors expected = Runner(build(), plain_reference()).run();
      ASSERT_EQ(difference(Runner(build(), {.backends = {reference}}).run(), expected,
                           GetParam().agreement),
                "")
          << "on the reference after all passes";
      for (const CpuTarget& target : cpu_targets(seed)) {
        ASSERT_EQ(fault(build(), target, expected), "")
            << "on " << target.kernels.name << " with a cache of " << target.cache_bytes;
      }
    }
  }
  // A part of the seeds need not reach every kernel.
  if (seeds < GetParam().seeds) return;
  for (const CpuTarget& target : cpu_targets(0)) {
    const std::string& other = GetParam().kernel_with_dot_products;
    const std::string& kernel =
        target.kernels.quads.stage != nullptr && !other.empty() ? other : GetParam().kernel;
    EXPECT_NE(kernels_used_[target.kernels.name].find(kernel), std::string::npos)
        << kernel << " never ran on " << target.kernels.name;
  }
}

std::string case_name(const testing::TestParamInfo<Case>& info) { return info.param.name; }

INSTANTIATE_TEST_SUITE_P(Products, OperatorCase, testing::ValuesIn(product_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Fusion, OperatorCase, testing::ValuesIn(fusion_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Transformers, OperatorCase, testing::ValuesIn(transformer_cases()),
                         case_name);
INSTANTIATE_TEST_SUITE_P(Signals, OperatorCase, testing::ValuesIn(signal_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Reductions, OperatorCase, testing::ValuesIn(reduction_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Elementwise, OperatorCase, testing::ValuesIn(elementwise_cases()),
                         case_name);
INSTANTIATE_TEST_SUITE_P(Typed, OperatorCase, testing::ValuesIn(typed_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Detection, OperatorCase, testing::ValuesIn(detection_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Movement, OperatorCase, testing::ValuesIn(movement_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Aliasing, OperatorCase, testing::ValuesIn(aliasing_cases()), case_name);

}  // namespace

/// Keeps GoogleTest from printing a case's bytes.
void PrintTo(const Case& value, std::ostream* out) { *out << value.name; }

}  // namespace fuselet::test
