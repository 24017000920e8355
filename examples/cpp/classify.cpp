// Draws a disc, and asks the demo's network what it is: classify examples/shapes/shapes.onnx
#include <fuselet/fuselet.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <span>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: classify shapes.onnx\n";
    return 2;
  }
  std::vector<float> pixels;
  for (int y = 0; y < 32; ++y) {
    for (int x = 0; x < 32; ++x) pixels.push_back(std::hypot(x - 16, y - 16) < 11 ? 1 : -1);
  }

  try {
    const fuselet::Model model = fuselet::load(argv[1], {.threads = 1});
    fuselet::Session session = model.session();
    const fuselet::TensorView inputs[] = {
        {.name = "image", .shape = {1, 1, 32, 32}, .data = pixels.data()}};
    const fuselet::TensorView& output = session.run(inputs)[0];

    const std::span scores(static_cast<const float*>(output.data),
                           fuselet::element_count(output.shape));
    std::cout << "class " << std::ranges::max_element(scores) - scores.begin() << '\n';
  } catch (const fuselet::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
