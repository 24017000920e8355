// The OpenCL backend as the tests use it.
#pragma once

#include <gtest/gtest.h>

#include "backends/opencl/opencl_backend.h"
#include "support/running.h"

namespace fuselet::test {

/// Skips where there is no device.
class OnOpencl : public testing::Test {
 protected:
  void SetUp() override {
    if (opencl::list_devices().empty()) GTEST_SKIP() << "there is no OpenCL device";
    target = opencl::target_for({});
    target.cache = opencl::DiskCache({});
  }

  /// Has a device without such units run their plain form. That is slow, so a tiling is given.
  void use_matrix_units(std::span<const opencl::Tiling> tilings) {
    family = opencl::families()[0];
    family.matrix_tilings = tilings;
    target.family = &family;
    if (target.limits.matrix_units == opencl::Dialect::absent)
      target.limits.matrix_units = opencl::Dialect::plain;
  }

  [[nodiscard]] PlanOptions options() const {
    PlanOptions all = native_cpu();
    all.device = make_opencl_backend(target);
    return all;
  }

  /// Expects the reference's results, in two runs. Returns the steps.
  std::vector<PlanStep> expect_right(const Builder::Recipe& recipe,
                                     DataType dtype = DataType::float32, int seed = 0,
                                     Agreement agreement = Agreement::overall) const {
    const Tensors expected = Runner(Builder::build(recipe, dtype, seed), plain_reference()).run();
    Runner runner(Builder::build(recipe, dtype, seed), options());
    std::string kernels;
    for (const PlanStep& step : runner.steps()) kernels += text(" [{}]", step.kernel);
    Workspace workspace(1);
    const Tensors first = runner.run(workspace);
    EXPECT_EQ(difference(first, expected, agreement), "")
        << name_of(dtype) << ", seed " << seed << kernels;
    EXPECT_EQ(difference(runner.run(workspace), first, Agreement::same_bits), "") << kernels;
    return runner.steps();
  }

  opencl::Target target;
  opencl::Family family{};
};

}  // namespace fuselet::test
