// Asks the demo's network what a picture shows: classify shapes.onnx star.png
#include <fuselet/functions.h>

#include <algorithm>
#include <iostream>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_NO_LINEAR
#include <stb/stb_image.h>

namespace fn = fuselet::functions;

int main(int argc, char** argv) try {
  int width = 0;
  int height = 0;
  stbi_uc* grey = argc == 3 ? stbi_load(argv[2], &width, &height, nullptr, 1) : nullptr;
  if (grey == nullptr) throw fuselet::Error("usage: classify shapes.onnx picture.png");

  std::array<std::uint8_t, 32 * 32> small{};
  fn::Function(fn::Resize{.size = {32, 32}, .method = fn::Resize::Method::area},
               {{fuselet::DataType::uint8, {1, height, width, 1}}})
      .run({grey}, small.data());
  stbi_image_free(grey);

  const fuselet::Model model = fuselet::load(argv[1]);
  const fuselet::InputScaling& scaling = model.inputs().at(0).scaling;
  if (scaling.mean.empty()) throw fuselet::Error("the model does not state how to scale pixels");
  std::array<float, small.size()> pixels{};
  std::ranges::transform(small, pixels.begin(), [&](float pixel) {
    return (pixel - scaling.mean[0]) / scaling.deviation[0];
  });

  fuselet::Session session = model.session();
  const fuselet::TensorView inputs[] = {
      {.name = "image", .shape = {1, 1, 32, 32}, .data = pixels.data()}};
  const fuselet::TensorView& output = session.run(inputs)[0];
  const std::span scores(static_cast<const float*>(output.data),
                         fuselet::element_count(output.shape));
  std::cout << "class " << std::ranges::max_element(scores) - scores.begin() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
