#include "backends/cases/cases.h"
#include "backends/opencl/code/preamble.h"
#include "ops/layers/normalization.h"
#include "ops/math/counting.h"
#include "ops/math/determinant.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/signal/fourier.h"
#include "support/errors.h"
#include "support/opencl.h"

namespace fuselet::test {
namespace {

using Opencl = OnOpencl;

/// The first word of each kernel's name, or the backend where that is another.
std::string outline_of(const std::vector<PlanStep>& steps) {
  std::vector<std::string> words;
  words.reserve(steps.size());
  for (const PlanStep& step : steps)
    words.push_back(step.backend == "opencl"
                        ? step.kernel.substr(0, step.kernel.find_first_of(" _"))
                        : step.backend);
  return join(words, " ");
}

Values separable(Builder& b) {
  const Value x = b.activation({1, 6, 8, 8});
  const Value filtered = b.passed_on(clamp(depthwise(b, x, same_window(x, 3)), 0, 6));
  return {b.stored(b.passed_on(b.pointwise(filtered, 20)) + b.activation({1, 6, 8, 20}))};
}

TEST_F(Opencl, FusesADepthwiseConvolutionUnlessTheFamilySaysThatIsSlower) {
  target.family = &opencl::families()[0];
  const std::vector<PlanStep> steps = expect_right(separable, DataType::int8);
  ASSERT_EQ(steps.size(), 1);
  EXPECT_TRUE(steps[0].kernel.starts_with("depthwise | gemm_int8")) << steps[0].kernel;
  target.family = &opencl::families()[1];
  EXPECT_EQ(outline_of(expect_right(separable)), "depthwise gemm");
}

TEST_F(Opencl, FusesViewsBeforeAnAnchorAndBranchesAfterIt) {
  const auto recipe = [](Builder& b) -> Values {
    const Value planes = concat({b.activation({1, 2, 5, 6}), b.activation({1, 2, 5, 6}) * 2}, 1);
    const Value y = b.pointwise(pad(move_axis(planes, 1, -1), {0, 0, 0, 1}, {0, 0, 0, 0}), 8);
    return {y, clamp(y, 0, 1), y * y + clamp(y, 0, 1)};
  };
  EXPECT_EQ(outline_of(expect_right(recipe)), "gemm");
  target.fuses = false;
  EXPECT_GT(expect_right(recipe).size(), 5);
}

TEST_F(Opencl, NormalisesOneRowInsideTheProductsThatReadIt) {
  target.family = &opencl::families()[0];
  const auto recipe = [](Builder& b) -> Values {
    const Value x = emit(RmsNormalize{1e-5}, {b.activation({1, 300})}) * b.parameter({300});
    const Value y = emit(Standardize{1e-5}, {b.connect(x, 21)});
    return {b.connect(y, 9), b.connect(x, 40)};
  };
  EXPECT_EQ(outline_of(expect_right(recipe)), "normalize normalize normalize");
}

TEST_F(Opencl, HandsWhatItRefusesToTheHostInOneTurn) {
  const auto steps = expect_right([](Builder& b) -> Values {
    const Value x = b.activation({4, 6});
    const Value kept = compute(ScalarOp::tanh, {x});
    const Value a = emit(Determinant{}, {reshape(kept, {6, 2, 2})}) * 2;
    const Value c = emit(Determinant{}, {reshape(x * x, {6, 2, 2})});
    return {a + c + kept, kept};
  });
  EXPECT_EQ(outline_of(steps), "map map reference reference map");
  EXPECT_EQ(steps[2].reason, "there is no OpenCL kernel for Determinant");
}

TEST_F(Opencl, CopiesAConcatenationOfManyPartsInSeveralKernels) {
  const auto steps = expect_right([](Builder& b) -> Values {
    Values parts;
    const Value x = b.activation({3, 60, 5});
    for (int64_t i = 0; i < 19; ++i) parts.push_back(slice(x, 1, 57 - 3 * i, 1 + i % 2));
    return {concat(parts, 1) + 1};
  });
  EXPECT_EQ(outline_of(steps), "concat concat concat map");
}

TEST_F(Opencl, ReportsAnIndexOutOfRangeAndThenGoesOn) {
  const auto with_index = [](double index) {
    return Builder::build([=](Builder& b) -> Values {
      return {gather(b.activation({5, 3}), b.input({DataType::int64, {2}}, {-5, index}), 0) * 2};
    });
  };
  Workspace workspace(1);
  Runner faulty(with_index(5), options());
  EXPECT_TRUE(
      fails_with("the index 5 is outside an axis of extent 5", [&] { faulty.run(workspace); }));
  EXPECT_EQ(difference(Runner(with_index(4), options()).run(workspace),
                       Runner(with_index(4), plain_reference()).run(), Agreement::same_bits),
            "");
}

TEST_F(Opencl, ComputesOnIntegersAsTheReferenceDoes) {
  using enum ScalarOp;
  for (const DataType dtype :
       {DataType::int8, DataType::uint16, DataType::int32, DataType::int64, DataType::uint64}) {
    const auto recipe = [](Builder& b) {
      const auto low = static_cast<double>(lowest_integer(b.dtype()));
      const auto high = static_cast<double>(highest_integer(b.dtype()));
      const std::vector<double> awkward{
          low, high, 0, 1, std::max(low, -1.0), 7, 33, 64, std::max(low, -9.0)};
      const Value x = b.input({b.dtype(), {9, 1}}, awkward);
      const Value y = b.input({b.dtype(), {9}}, awkward);
      Values results;
      for (const ScalarOp op : {neg, abs, sign, bit_not}) results.push_back(compute(op, {x}));
      for (const ScalarOp op :
           {add, sub, mul, div, remainder, min, max, pow, bit_xor, shift_left, shift_right})
        results.push_back(compute(op, {x, y}));
      for (Value& result : results) result = reshape(result, {-1});
      return Values{concat(results, 0), fuselet::less(x, y)};
    };
    expect_right(recipe, dtype);
  }
}

TEST_F(Opencl, StaysWithinADevicesLimits) {
  target.family = &opencl::families()[0];
  target.limits.group_size = 16;
  target.limits.local_bytes = 512;
  target.limits.buffer_bytes = 6000;
  const auto steps = expect_right([](Builder& b) -> Values {
    const Value x = b.pointwise(b.activation({1, 10, 10, 12}), 12);
    return {reduce(Reduction::sum, x, {1, 2}, true), emit(Fourier{60}, {b.activation({2, 60, 1})}),
            b.activation({2000}) + 1};
  });
  EXPECT_EQ(outline_of(steps), "cpu gemm sum fourier");
  EXPECT_NE(steps[0].reason.find("larger than the device can allocate"), std::string::npos);
  for (const PlanStep& step : std::span(steps).subspan(1)) {
    const size_t size = step.source.find("reqd_work_group_size(");
    EXPECT_LE(std::stoi(step.source.substr(size + 21)), 16);
  }
}

TEST_F(Opencl, StoresHalvesUnderFastMathAndSumsInFloats) {
  // Halves hold these operands and the first product exactly, but not the second.
  const auto recipe = [](Builder& b) -> Values {
    const auto whole = [&](const Shape& shape, int64_t most) {
      std::vector<double> elements(element_count(shape));
      for (double& element : elements) element = static_cast<double>(b.between(0, most));
      return b.graph().constant(DataType::float32, shape, elements);
    };
    const Value x = b.input({DataType::float32, {3, 4}}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
    return {matmul(matmul(x, whole({4, 8}, 9)), whole({8, 6}, 999))};
  };
  target.fast_math = true;
  const auto steps = expect_right(recipe, DataType::float32, 0, Agreement::same_bits);
  EXPECT_NE(steps[0].source.find("narrow_pair"), std::string::npos);
  EXPECT_EQ(steps[1].source.find("narrow_pair"), std::string::npos);
}

TEST_F(Opencl, AddsFourProductsInHalvesUnderHalfPrecision) {
  target.fast_math = target.half_precision = true;
  if (target.limits.halves == opencl::Dialect::absent)
    target.limits.halves = opencl::Dialect::plain;
  target.limits.matrix_units = opencl::Dialect::absent;
  const auto steps =
      expect_right([](Builder& b) -> Values { return {b.connect(b.activation({9, 30}), 13)}; },
                   DataType::float32, 0, Agreement::in_halves);
  EXPECT_NE(steps[0].source.find("half_products"), std::string::npos);
}

TEST_F(Opencl, NeedsNoLongOnTheEmbeddedProfile) {
  target.limits.has_long = false;
  target.limits.parameter_bytes = 256;
  const auto steps = expect_right(
      [](Builder& b) -> Values {
        const Value rows =
            gather(b.activation({5, 8}), b.input({DataType::int32, {3}}, {-5, 4, 1}), 0);
        const Value counts = b.input({DataType::int32, {3}}, {1, 2, 3});
        return {b.stored(b.connect(b.passed_on(rows), 6)),
                compute(ScalarOp::shift_left, {counts, counts}),
                compute(ScalarOp::pow, {counts, counts}),
                b.input({DataType::int64, {3}}, {1, 2, 3}) + 1};
      },
      DataType::int8);
  EXPECT_EQ(steps[0].reason, "the device has no 64-bit integers");
  for (const PlanStep& step : std::span(steps).subspan(1)) {
    EXPECT_EQ(step.backend, "opencl");
    EXPECT_EQ(opencl::with_preamble(step.source, target.limits).find("long"), std::string::npos);
  }
}

TEST(OpenclFamily, IsMobileForAnAdrenoUnderEitherName) {
  for (const char* name : {"FD643", "QUALCOMM Adreno(TM) 643", "Mali-G52 r1 (Panfrost)"})
    EXPECT_EQ(&opencl::family_of({.name = name, .is_gpu = true}), &opencl::families()[1]) << name;
  EXPECT_EQ(&opencl::family_of({.name = "AMD Radeon RX 7600", .is_gpu = true}),
            &opencl::families()[0]);
}

TEST_F(Opencl, ReducesAWholeTensorInParts) {
  target.family = &opencl::families()[0];
  target.limits.compute_units = 8;
  for (const Reduction kind : {Reduction::mean, Reduction::max}) {
    const auto steps = expect_right([=](Builder& b) -> Values {
      return {reduce(kind, b.activation({70'001}) + 1, {0}, true)};
    });
    ASSERT_EQ(steps.size(), 2);
    EXPECT_TRUE(steps[0].kernel.ends_with("in parts"));
  }
}

TEST_F(Opencl, KeepsALongChainOfFunctionsShort) {
  const auto steps = expect_right([](Builder& b) -> Values {
    Value x = b.activation({8});
    for (int i = 0; i < 100; ++i) x = compute(ScalarOp::tanh, {x * 1.25});
    return {x};
  });
  EXPECT_NE(steps.back().source.find("called_tanh"), std::string::npos);
}

/// Every tiling of every family, on a shape that none of them divides.
TEST_F(Opencl, IsRightWithEachTiling) {
  const bool all = std::getenv("FUSELET_TEST_OPENCL_GRAPHS") != nullptr;
  for (const opencl::Family& each : opencl::families()) {
    family = each;
    const std::span tilings = family.tilings;
    for (size_t i = 0; i < tilings.size(); i += all ? 1 : 9) {
      family.tilings = tilings.subspan(i, 1);
      target.family = &family;
      expect_right(
          [](Builder& b) -> Values {
            const Value x = b.activation({1, 13, 11, 20});
            return {b.convolve(x, b.pick({132, 70}), {same_window(x, 3)})};
          },
          DataType::float32, static_cast<int>(i));
    }
  }
}

}  // namespace
}  // namespace fuselet::test
