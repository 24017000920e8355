// Turns a picture with its channels first into pixels, as the first layer of a chain.
#include "backends/cpu/layer.h"
#include "backends/cpu/parallel.h"
#include "ops/view.h"

namespace fuselet::cpu {
namespace {

class PlanesLayer final : public Layer {
 public:
  PlanesLayer(const Request& request, Value y, int64_t pixels, Match& match)
      : Layer(request, Geometry::of_rows(y.size() / y.extent(-1), y.extent(-1), y.extent(-1)),
              Tail::Kind::none, match),
        transpose_(input_size == 1 ? target.kernels.transpose_bytes
                                   : target.kernels.transpose_words) {
    name = "planes_to_pixels";
    plane_pixels = pixels;
    takes_pitch = false;
    cycles += cycles_to_move(y.type().bytes());
  }

  void prepare(WeightCache& /*weights*/, ScratchLayout& /*scratch*/) override {}

  void compute(const Work& work) const override {
    for_row_parts(work.first, work.last, plane_pixels,
                  [&](int64_t image, int64_t first, int64_t last) {
                    const int64_t pixel = image * plane_pixels + first;
                    transpose_({plane_of(work.input, pixel, 0).at(pixel), plane_pixels * input_size,
                                work.output.at(pixel), work.output.stride, geometry.input_channels,
                                last - first});
                  });
  }

 private:
  void (*transpose_)(const kernels::Rows&);
};

}  // namespace

std::unique_ptr<Layer> make_planes_layer(const Request& request, Match& match) {
  const auto* copy = request.node.op.as<StridedCopy>();
  const Value y = request.node.outputs[0];
  if (copy == nullptr || y.rank() < 3 || y.extent(-1) > most_planes ||
      (element_size(y) != 1 && element_size(y) != 4))
    return nullptr;
  const int64_t planes = y.extent(-1);
  const int64_t pixels = y.size() / y.extent(0) / planes;
  const bool one = copy->extents == Shape{pixels, planes} && copy->strides == Ints{1, pixels};
  const bool batch = copy->extents == Shape{y.extent(0), pixels, planes} &&
                     copy->strides == Ints{pixels * planes, 1, pixels};
  return copy->offset == 0 && (one || batch)
             ? std::make_unique<PlanesLayer>(request, y, pixels, match)
             : nullptr;
}

}  // namespace fuselet::cpu
