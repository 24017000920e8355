// A model under load: threads, failing allocations, and callers with habits of their own.
#include <fuselet/graph_builder.h>
#include <gtest/gtest.h>

#include <cfenv>
#include <future>

#include "base/float_mode.h"
#include "support/allocations.h"

namespace fuselet::test {
namespace {

Model demo_model(int threads) {
  return load(FUSELET_DEMO "/shapes.onnx",
              {.threads = threads, .input_shapes = {{"image", {1, 1, -1, 32}}}});
}

/// The poolings drop up to seven more rows. Each count of them takes a plan of its own.
float first_score(Session& session, int64_t more_rows = 0) {
  const std::vector<float> pixels((32 + more_rows) * 32);
  const TensorView inputs[] = {{.shape = {1, 1, 32 + more_rows, 32}, .data = pixels.data()}};
  return *static_cast<const float*>(session.run(inputs)[0].data);
}

TEST(Threads, ShareAModelWhileTheyPlanRunAndCancel) {
  const Model model = demo_model(2);
  Session own = model.session();
  const float expected = first_score(own);
  std::vector<std::future<void>> others;
  for (int thread = 0; thread < 6; ++thread) {
    others.push_back(std::async(std::launch::async, [&, thread] {
      Session session = model.session();
      for (int64_t rows = 1; rows < 5; ++rows) {
        first_score(session, rows + thread % 2);
        EXPECT_EQ(first_score(session), expected);
        EXPECT_FALSE(model.plan({{"image", {1, 1, 38, 32}}}).empty() ||
                     model.info().tensors.empty());
        own.cancel();
      }
    }));
  }
  try {
    first_score(own, 7);
  } catch (const Stopped& stop) {
    EXPECT_STREQ(stop.what(), "the run was cancelled");
  }
  others.clear();
  EXPECT_EQ(first_score(own), expected);
}

TEST(FailedAllocations, LeakNothingAndLeaveTheSessionWorking) {
  Session warm = demo_model(1).session();
  const float expected = first_score(warm);
  int failures = 0;
  const auto attempt = [&] {
    try {
      Session session = demo_model(1).session();
      try {
        first_score(session);
      } catch (const Error&) {
        ++failures;
      }
      if (first_score(session) != expected) std::abort();
    } catch (const Error&) {
      ++failures;
    } catch (const std::bad_alloc&) {
      ++failures;  // In making this test's own arguments.
    }
  };
  const int64_t count = allocations_during(attempt);
  for (int64_t failing = 0; failing < count; failing += 1 + count / 150)
    EXPECT_EQ(leaks_with_failure(failing, attempt), 0) << failing;
  EXPECT_GT(failures, 100);
}

TEST(FloatingPoint, TheCallersStateNeitherCountsNorChanges) {
  Session first = demo_model(2).session();
  const float expected = first_score(first);
  const FloatMode restores(false);
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  Session session = demo_model(2).session();
  const float score = first_score(session);
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(score, expected);
  volatile float tiny = 1e-38F;
  EXPECT_GT(tiny / 4, 0);
}

TEST(FloatingPoint, AllThreadsTakeDenormalsAsZero) {
  const std::vector<float> x(1 << 18, 1e-40F);
  const float large = 1e30F;
  GraphBuilder graph;
  graph.output("y", graph.add(functions::Elementwise{functions::Elementwise::Kind::multiply},
                              {graph.input("x", {.shape = {1 << 18}}),
                               graph.constant({.constant = &large})}));
  Session session = graph.build({.threads = 3}).session();
  const TensorView inputs[] = {{.shape = {1 << 18}, .data = x.data()}};
  const auto* y = static_cast<const float*>(session.run(inputs)[0].data);
  EXPECT_EQ(std::count(y, y + x.size(), 0.0F), x.size());
}

}  // namespace
}  // namespace fuselet::test
