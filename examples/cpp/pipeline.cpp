// Resizes, blurs and divides a picture, as one fused model: pipeline [cpu | opencl]
#include <fuselet/graph_builder.h>

#include <iostream>

namespace fn = fuselet::functions;

int main(int argc, char** argv) try {
  const std::vector<float> ones(3 * 3 * 3, 1.0F);
  const float nine = 9;

  fuselet::GraphBuilder graph;
  const auto picture = graph.input("picture", {fuselet::DataType::uint8, {1, 480, 640, 3}});
  const auto small = graph.add(fn::Resize{.size = {120, 160}}, {graph.add(fn::Cast{}, {picture})});
  const auto sums =
      graph.add(fn::DepthwiseConv2d{.padding = {1, 1, 1, 1}},
                {small, graph.constant({.shape = {1, 3, 3, 3}, .constant = ones.data()})});
  graph.output("blurred", graph.add(fn::Elementwise{fn::Elementwise::Kind::divide},
                                    {sums, graph.constant({.constant = &nine})}));
  const fuselet::Model model = graph.build({.backend = argc > 1 ? argv[1] : "cpu"});
  std::cout << model.plan().size() << " steps\n";

  const std::vector<std::uint8_t> grey(480 * 640 * 3, 90);
  const fuselet::TensorView inputs[] = {
      {"picture", fuselet::DataType::uint8, {1, 480, 640, 3}, grey.data()}};
  fuselet::Session session = model.session();
  const auto* blurred = static_cast<const float*>(session.run(inputs)[0].data);
  std::cout << "corner " << blurred[0] << ", inside " << blurred[(160 + 1) * 3] << '\n';
} catch (const fuselet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
