#include "passes/passes.h"

#include <gtest/gtest.h>

#include "graph/verifier.h"
#include "ops/layers/normalization.h"
#include "ops/math/activations.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"
#include "support/printer.h"
#include "support/random_graph.h"
#include "support/running.h"

namespace fuselet::test {
namespace {

using Pass = GraphPtr (*)(GraphPtr);

GraphPtr decompose_all(GraphPtr graph) {
  return decompose(std::move(graph), [](const Node&) { return true; });
}

/// The names of the nodes that `passes` leave. Expects them to keep the results.
std::string after(const std::vector<Pass>& passes, const Builder::Recipe& recipe,
                  DataType dtype = DataType::float32) {
  Example example = Builder::build(recipe, dtype);
  for (const Pass pass : passes) example.graph = pass(std::move(example.graph));
  verify(*example.graph);
  std::vector<std::string> names;
  for (const Node& node : example.graph->nodes()) names.emplace_back(node.op->name());
  EXPECT_EQ(difference(Runner(std::move(example), plain_reference()).run(),
                       Runner(Builder::build(recipe, dtype), plain_reference()).run(),
                       Agreement::overall),
            "");
  return join(names, " ");
}

Value image(Builder& b) { return b.activation({1, 5, 6, 4}); }

TEST(LowerQuantization, MultipliesIntegersAndRoundsOnce) {
  for (const DataType dtype : {DataType::int8, DataType::uint8}) {
    const auto layer = [](Builder& b) -> Values {
      return {b.stored(clamp(conv_3x3(b, image(b)), 0, 1))};
    };
    EXPECT_EQ(after({lower_quantization, merge_elementwise}, layer, dtype), "Conv Elementwise");
    const GraphPtr graph = lower_quantization(Builder::build(layer, dtype).graph);
    EXPECT_EQ(graph->nodes().front().outputs[0].dtype(), DataType::int32);
  }
}

TEST(LowerQuantization, StaysWithinOneStepOfTheRealArithmetic) {
  const auto layers = [](Builder& b) -> Values {
    const Value x = image(b);
    return {b.stored(clamp(conv_3x3(b, x), 0, 1)),
            b.stored(b.connect(x, 9)),
            b.stored(x + image(b)),
            b.stored(x - image(b)),
            b.stored(x * image(b)),
            b.stored(concat({x, image(b)}, 1)),
            b.stored(emit(Pool{Reduction::mean, same_window(x, 3)}, {x})),
            b.stored(emit(Pool{Reduction::mean, same_window(x, 3), true}, {x})),
            b.stored(emit(Pool{Reduction::max, same_window(x, 2)}, {x})),
            b.stored(reduce(Reduction::mean, x, {1, 2}, true)),
            b.stored(reduce(Reduction::sum, x, {3}, true)),
            b.stored(softmax(x, -1)),
            b.stored(pad(x, {0, 1, 0, 0}, {0, 0, 2, 0}))};
  };
  for (int seed = 0; seed < 8; ++seed) {
    const DataType dtype = seed % 2 == 0 ? DataType::int8 : DataType::uint8;
    Example real = Builder::build(layers, dtype, seed);
    real.graph = decompose_all(std::move(real.graph));
    const Tensors expected = Runner(std::move(real), plain_reference()).run();
    const Tensors lowered = Runner(Builder::build(layers, dtype, seed), plain_reference()).run();
    for (size_t i = 0; i < expected.size(); ++i) {
      const std::vector<double> got = lowered[i].reals();
      const std::vector<double> wanted = expected[i].reals();
      for (size_t k = 0; k < got.size(); ++k) ASSERT_NEAR(got[k], wanted[k], 1) << "output " << i;
    }
  }
}

TEST(Decompose, ReplacesOnlyWhatIsWanted) {
  const Pass clamps = [](GraphPtr graph) {
    return decompose(std::move(graph),
                     [](const Node& node) { return node.op.as<Clamp>() != nullptr; });
  };
  EXPECT_EQ(
      after({clamps}, [](Builder& b) -> Values { return {softmax(clamp(image(b), 0, 1), -1)}; }),
      "Elementwise Elementwise Softmax");
}

TEST(FoldPadding, TakesOnlyZerosAroundTheImage) {
  const auto padded = [](const Ints& amounts, double fill) {
    return after({fold_padding}, [&](Builder& b) -> Values {
      const Value x = image(b);
      return {conv_3x3(b, pad(x, amounts, {0, 0, 1, 0}, scalar_like(x, fill)))};
    });
  };
  EXPECT_EQ(padded({0, 2, 1, 0}, 0), "Conv");
  EXPECT_EQ(padded({0, 2, 1, 0}, 1), "Pad Conv");
  EXPECT_EQ(padded({0, 2, 1, 1}, 0), "Pad Conv");
}

TEST(FoldPadding, LooksThroughATransposition) {
  EXPECT_EQ(after({fold_padding},
                  [](Builder& b) -> Values {
                    return {channels_first_conv(b, pad(image(b), {0, 0, 1, 2}, {0, 0, 0, 1}))};
                  }),
            "Transpose Conv Transpose");
}

TEST(TrimWindows, KeepsOnlyTheTapsThatReachTheInput) {
  const GraphPtr graph = trim_windows(
      Builder::build([](Builder& b) -> Values {
        return {b.convolve(b.activation({1, 7, 4}), 4, {{WindowAxis{11, 1, 5, 25, 25}}})};
      }).graph);
  EXPECT_EQ(made_by<Conv>(graph->outputs()[0])->window[0], (WindowAxis{3, 1, 5, 5, 5}));
}

TEST(SinkLayouts, CancelsTranspositionsBetweenConvolutions) {
  EXPECT_EQ(after({sink_layouts},
                  [](Builder& b) -> Values {
                    const Value x = channels_first_conv(b, image(b));
                    return {channels_first_conv(b, concat({x, x * b.parameter({4, 1, 1})}, 1))};
                  }),
            "StridedCopy Conv Elementwise Concat Conv StridedCopy");
}

TEST(SinkLayouts, ComposesViewsIntoOneCopy) {
  EXPECT_EQ(
      after({sink_layouts},
            [](Builder& b) -> Values {
              return {slice(transpose(reshape(image(b), {5, 2, 3, 4}), {3, 0, 2, 1}), 1, 4, 2, -2)};
            }),
      "StridedCopy");
}

TEST(FoldAffine, MovesBatchNormIntoTheWeights) {
  EXPECT_EQ(after({fold_affine},
                  [](Builder& b) -> Values {
                    const auto parameter = [&] {
                      return b.constant({DataType::float32, {4}}, 0.5, 2);
                    };
                    return {batch_norm(conv_3x3(b, image(b)), -1, parameter(), parameter(),
                                       parameter(), parameter(), 1e-5),
                            b.connect(image(b), 4) / parameter() - 3};
                  }),
            "Conv MatMul");
}

TEST(FoldAffine, LeavesSharedResultsAndFactorsPerPixel) {
  EXPECT_EQ(after({fold_affine},
                  [](Builder& b) -> Values {
                    const Value shared = conv_3x3(b, image(b));
                    return {shared, shared * 2, conv_3x3(b, image(b)) * b.parameter({6, 1})};
                  }),
            "Conv Elementwise Conv Elementwise");
}

TEST(MergeElementwise, JoinsAChainButKeepsOutputs) {
  EXPECT_EQ(after({merge_elementwise},
                  [](Builder& b) -> Values { return {gelu(image(b) + image(b), true)}; }),
            "Elementwise");
  EXPECT_EQ(after({merge_elementwise},
                  [](Builder& b) -> Values {
                    const Value sum = image(b) + image(b);
                    return {sum, sum * sum + 1};
                  }),
            "Elementwise Elementwise");
}

TEST(MergeElementwise, TurnsAFunctionOfOneByteIntoATable) {
  const auto curve = [](Builder& b) -> Values {
    return {b.stored(gelu(b.activation({999}), false))};
  };
  EXPECT_EQ(after({lower_quantization, merge_elementwise}, curve, DataType::int8), "Elementwise");
  const GraphPtr graph =
      merge_elementwise(lower_quantization(Builder::build(curve, DataType::int8).graph));
  EXPECT_EQ(to_text(graph->nodes().front().op.as<Elementwise>()->program), "lookup(x0)");
}

TEST(AllPasses, KeepTheResultsOfRandomGraphs) {
  PlanOptions optimized = plain_reference();
  optimized.optimize = true;
  const int first = GTEST_FLAG_GET(random_seed);
  for (int seed = first; seed < first + 100 * seed_count(15); ++seed) {
    const auto build = [&] { return Builder::build(random_graph, DataType::float32, seed); };
    SCOPED_TRACE(text("seed {}\n{}", seed, *build().graph));
    const Tensors expected = Runner(build(), plain_reference()).run();
    for (const PlanOptions& options : {optimized, native_cpu()}) {
      ASSERT_EQ(difference(Runner(build(), options).run(), expected, Agreement::overall), "")
          << options.backends[0]->name();
    }
  }
}

}  // namespace
}  // namespace fuselet::test
