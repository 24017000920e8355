#include <gtest/gtest.h>

#include "backends/cases/cases.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "graph/printer.h"
#include "kernels/dispatch.h"
#include "kernels/families.h"
#include "support/guards.h"

namespace fuselet::kernels {
FUSELET_DECLARE_TIER(emulated_avx2)
FUSELET_DECLARE_TIER(emulated_avx512)
FUSELET_DECLARE_TIER(emulated_avx512_vnni)
}  // namespace fuselet::kernels

namespace fuselet::test {
namespace {

using kernels::Kernels;

constexpr int64_t usual_cache = 1 << 20;
/// Forces every kind of blocking.
constexpr int64_t tiny_cache = 4 << 10;

Kernels emulated(const char* name, void (*add_real)(Kernels&), void (*add_integer)(Kernels&)) {
  Kernels table{.name = name};
  add_real(table);
  add_integer(table);
  return table;
}

/// Native tiers run with both caches. Emulated ones are slow, so they take turns by the seed.
std::vector<CpuTarget> cpu_targets(int seed) {
  namespace k = kernels;
  const int64_t cache = seed % 2 == 0 ? usual_cache : tiny_cache;
  std::vector<CpuTarget> targets{
      {emulated("emulated_avx2", k::emulated_avx2::add_real_kernels,
                k::emulated_avx2::add_integer_kernels),
       cache},
      {emulated("emulated_avx512", k::emulated_avx512::add_real_kernels,
                k::emulated_avx512::add_integer_kernels),
       cache},
      {emulated("emulated_avx512_vnni", k::emulated_avx512::add_real_kernels,
                k::emulated_avx512_vnni::add_integer_kernels),
       cache}};
  for (int tier = 0; tier <= static_cast<int>(native_tier()); ++tier) {
    for (const int64_t bytes : {usual_cache, tiny_cache}) {
      targets.push_back({k::kernels_for(static_cast<Tier>(tier)), bytes});
    }
  }
  return targets;
}

class OperatorCase : public testing::TestWithParam<Case> {
 protected:
  /// What is wrong with a run on `options`, if anything.
  std::string fault(Example example, const PlanOptions& options, const Tensors& expected) try {
    Runner runner(std::move(example), options);
    std::string kernels;
    std::string reason;
    for (const PlanStep& step : runner.steps()) {
      kernels += text(" [{}]", step.kernel);
      reason += step.reason;
    }
    kernels_used_ += kernels;
    if (options.backends.size() > 1 && reason.empty() == GetParam().falls_back) {
      return reason.empty() ? "nothing fell back" : "it fell back: " + reason;
    }
    const Tensors alone = runner.run(one_thread_);
    std::string found = difference(alone, expected, GetParam().agreement);
    if (!found.empty()) return found + kernels;
    found = difference(runner.run(three_threads_), alone, Agreement::same_bits);
    return found.empty() ? "" : "three threads differ from one: " + found + kernels;
  } catch (const Error& error) {
    return error.what();
  }

  std::string kernels_used_;
  Workspace one_thread_{1};
  Workspace three_threads_{3};
};

TEST_P(OperatorCase, AgreesWithTheReference) {
  const std::shared_ptr<const Backend> reference = make_reference_backend();
  const int first = GTEST_FLAG_GET(random_seed);
  for (const DataType dtype : GetParam().dtypes) {
    for (int seed = first; seed < first + GetParam().seeds; ++seed) {
      const auto build = [&] { return Builder::build(GetParam().recipe, dtype, seed); };
      SCOPED_TRACE(text("{}, seed {}\n{}", dtype, seed, *build().graph));
      const Tensors expected = Runner(build(), plain_reference()).run();
      ASSERT_EQ(difference(Runner(build(), {.backends = {reference}}).run(), expected,
                           GetParam().agreement),
                "")
          << "on the reference after all passes";
      for (const CpuTarget& target : cpu_targets(seed)) {
        const PlanOptions options{{with_guarded_scratch(make_cpu_backend(target)), reference}};
        ASSERT_EQ(fault(build(), options, expected), "")
            << "on " << target.kernels.name << " with a cache of " << target.cache_bytes;
      }
    }
  }
  EXPECT_NE(kernels_used_.find(GetParam().kernel), std::string::npos);
}

std::string case_name(const testing::TestParamInfo<Case>& info) { return info.param.name; }

INSTANTIATE_TEST_SUITE_P(Products, OperatorCase, testing::ValuesIn(product_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Fusion, OperatorCase, testing::ValuesIn(fusion_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Signals, OperatorCase, testing::ValuesIn(signal_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Reductions, OperatorCase, testing::ValuesIn(reduction_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Elementwise, OperatorCase, testing::ValuesIn(elementwise_cases()),
                         case_name);
INSTANTIATE_TEST_SUITE_P(Movement, OperatorCase, testing::ValuesIn(movement_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Aliasing, OperatorCase, testing::ValuesIn(aliasing_cases()), case_name);

}  // namespace

/// Keeps GoogleTest from printing a case's bytes.
void PrintTo(const Case& value, std::ostream* out) { *out << value.name; }

}  // namespace fuselet::test
