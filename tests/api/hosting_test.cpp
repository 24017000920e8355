// What a plug-in needs of the public interface: shapes in advance, and the caller's own memory.
#include <fuselet/graph_builder.h>
#include <gtest/gtest.h>

namespace fuselet::test {
namespace {

TEST(Hosting, TheOutputsShapesAreKnownBeforeARun) {
  GraphBuilder graph;
  graph.output("y", graph.add(functions::Softmax{}, {graph.input("x", {.shape = {2, 5}})}));
  EXPECT_EQ(graph.build().output_shapes(), (std::vector<Shape>{{2, 5}}));
  const Model model =
      load(FUSELET_DEMO "/shapes.onnx", {.input_shapes = {{"image", {1, 1, -1, 32}}}});
  EXPECT_EQ(model.output_shapes({{"image", {1, 1, 35, 32}}}), (std::vector<Shape>{{1, 5}}));
  EXPECT_THROW((void)model.output_shapes({{"image", {1, 1, 64, 32}}}), Error);
}

TEST(Hosting, AnAllocatorIsAskedOnceAndMayGiveAnInputsMemory) {
  Session session = load(FUSELET_DEMO "/shapes.onnx").session();
  std::vector<float> pixels(1024, 0.5F);
  const TensorView inputs[] = {{.shape = {1, 1, 32, 32}, .data = pixels.data()}};
  const auto* scores = static_cast<const float*>(session.run(inputs)[0].data);
  const std::vector expected(scores, scores + 5);
  int calls = 0;
  session.run_into(inputs, [&](size_t index, DataType dtype, const Shape& shape) {
    ++calls;
    EXPECT_TRUE(index == 0 && dtype == DataType::float32 && shape == Shape({1, 5}));
    return pixels.data();
  });
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(std::vector(pixels.begin(), pixels.begin() + 5), expected);
  EXPECT_THROW(session.run_into(inputs, [](auto...) { return nullptr; }), Error);
}

TEST(Hosting, NoNodeOfAModelThatRunsIsRefused) {
  const Model model = load(FUSELET_DEMO "/shapes.onnx");
  int64_t nodes = 0;
  for (const auto& [name, count] : model.info().operators) nodes += count;
  EXPECT_EQ(node_refusals(model.bytes()), std::vector<std::string>(nodes));
}

}  // namespace
}  // namespace fuselet::test
