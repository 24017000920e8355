#include <gtest/gtest.h>

#include <algorithm>

#include "base/arena.h"
#include "ops/math/determinant.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"
#include "support/errors.h"
#include "support/running.h"

namespace fuselet::test {
namespace {

/// A tensor for each step, most of them read by the next one, as in a network.
std::vector<Lifetime> random_lifetimes(uint64_t seed) {
  Random random(seed);
  std::vector<Lifetime> tensors(random.between(1, 100));
  for (size_t step = 0; step < tensors.size(); ++step) {
    tensors[step] = {random.between(0, 100'000), step, step + random.pick({0, 1, 1, 1, 1, 3, 40})};
  }
  return tensors;
}

TEST(Arena, KeepsLiveTensorsApartAndAligned) {
  for (int seed = 0; seed < 50; ++seed) {
    const std::vector<Lifetime> tensors = random_lifetimes(seed);
    const ArenaLayout layout = lay_out(tensors);
    const auto end = [&](size_t i) { return layout.offsets[i] + tensors[i].bytes; };
    for (size_t i = 0; i < tensors.size(); ++i) {
      ASSERT_EQ(layout.offsets[i] % buffer_alignment, 0);
      ASSERT_LE(end(i), layout.bytes);
      for (size_t k = 0; k < i; ++k) {
        if (tensors[k].last < tensors[i].first) continue;
        ASSERT_LE(std::min(end(i), end(k)), std::max(layout.offsets[i], layout.offsets[k]));
      }
    }
  }
}

TEST(Arena, IsCloseToTheLargestLiveSet) {
  int64_t arenas = 0;
  int64_t live_sets = 0;
  for (int seed = 0; seed < 50; ++seed) {
    const std::vector<Lifetime> tensors = random_lifetimes(seed);
    Ints live(200);
    for (const Lifetime& tensor : tensors) {
      for (size_t step = tensor.first; step <= tensor.last; ++step) live[step] += tensor.bytes;
    }
    const int64_t bytes = lay_out(tensors).bytes;
    EXPECT_LE(bytes, std::ranges::max(live) * 3 / 2) << seed;
    arenas += bytes;
    live_sets += std::ranges::max(live);
  }
  EXPECT_LE(arenas, live_sets * 11 / 10);
}

TEST(Arena, FindsALayoutThatPlacingTheLargestFirstMisses) {
  // The first and the last share an offset by size, which pushes the two between them on top.
  const std::vector<Lifetime> tensors{{640, 0, 1}, {384, 1, 2}, {384, 2, 3}, {640, 3, 4}};
  const ArenaLayout layout = lay_out(tensors);
  EXPECT_EQ(layout.live_bytes, 1024);
  EXPECT_EQ(layout.bytes, 1024);
}

TEST(Arena, PacksManyTensorsThatLiveAtOnce) {
  constexpr size_t count = 5000;
  std::vector<Lifetime> nested(count);
  for (size_t i = 0; i < count; ++i) nested[i] = {64, i, 2 * count - i};
  EXPECT_EQ(lay_out(nested).bytes, 64 * count);
}

Values determinant_of_a_product(Builder& b) {
  static const std::string first = "first (Gemm)";
  static const std::string second = "second (Det)";
  b.graph().origin = {&first};
  const Value y = b.connect(b.activation({3, 5}), 3);
  b.graph().origin = {&second};
  return {emit(Determinant{}, {y})};
}

TEST(Partition, ReportsAFallbackWithItsNodeAndReason) {
  const std::vector<PlanStep> steps =
      Runner(Builder::build(determinant_of_a_product), native_cpu()).steps();
  ASSERT_EQ(steps.size(), 2U);
  EXPECT_EQ(join(steps[0].nodes), "first (Gemm)");
  EXPECT_EQ(steps[0].backend, "cpu");
  EXPECT_EQ(steps[0].reason, "");
  EXPECT_EQ(join(steps[1].nodes), "second (Det)");
  EXPECT_EQ(steps[1].backend, "reference");
  EXPECT_NE(steps[1].reason.find("no kernel for Determinant"), std::string::npos)
      << steps[1].reason;
}

TEST(Partition, RefusesAFallbackWhenStrict) {
  PlanOptions options = native_cpu();
  options.strict = true;
  EXPECT_TRUE(fails_with("second (Det): the cpu backend cannot run it",
                         [&] { Runner(Builder::build(determinant_of_a_product), options).run(); }));
}

TEST(Partition, FusesAResidualAndAClampIntoTheirProducer) {
  const auto block = [](Builder& b) -> Values {
    const Value x = b.activation({1, 6, 6, 8});
    return {b.stored(clamp(b.passed_on(b.pointwise(x, 8)) + x, 0, 6))};
  };
  for (const DataType dtype : {DataType::float32, DataType::int8, DataType::uint8}) {
    EXPECT_EQ(Runner(Builder::build(block, dtype), native_cpu()).steps().size(), 1U);
  }
}

TEST(MemoryPlan, NeedsNoCopyForSlicesConcatenationsAndReshapes) {
  const auto branches = [](Builder& b) -> Values {
    const Values parts = split(b.activation({1, 6, 6, 8}), -1, {3, 5});
    return {reshape(concat({b.pointwise(parts[0], 7), b.pointwise(parts[1], 9)}, -1), {-1})};
  };
  const Runner runner(Builder::build(branches), native_cpu());
  EXPECT_EQ(runner.steps().size(), 2U);
  EXPECT_EQ(runner.plan().arena_bytes(), 0);
}

}  // namespace
}  // namespace fuselet::test
