// Turns a picture with its channels first into pixels, as the first layer of a chain.
#include "backends/cpu/layers/layer.h"
#include "backends/cpu/parallel.h"
#include "ops/movement/view.h"

namespace fuselet::cpu {
namespace {

class PlanesLayer final : public Layer {
 public:
  PlanesLayer(const Request& request, Value y, Extent pixels, const Coverage& earlier)
      : Layer(request, OpenGeometry::of_rows(row_count(y), y.extent(-1), y.extent(-1)),
              Epilogue::Kind::none, earlier),
        transpose_(input_size_ == 1 ? target_.kernels.transpose_bytes
                                    : target_.kernels.transpose_words) {
    traits_.name = "planes_to_pixels";
    plane_pixels_ = pixels;
    traits_.takes_pitch = false;
  }

  [[nodiscard]] int64_t plane_pixels() const override { return plane_pixels_; }
  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<PlanesLayer>(*this);
  }

  Schedule choose_schedule(const Binding& binding, ScratchLayout& /*scratch*/) override {
    plane_pixels_.bind(binding);
    return {.cycles = cycles_to_move(input_bytes())};
  }

  void compute(const Work& work) const override {
    for_row_parts(work.first, work.last, plane_pixels_,
                  [&](int64_t image, int64_t first, int64_t last) {
                    const int64_t pixel = image * plane_pixels_ + first;
                    transpose_({plane_of(work.input, pixel, 0).at(pixel),
                                plane_pixels_ * input_size_, work.output.at(pixel),
                                work.output.stride, geometry_.input_channels, last - first});
                  });
  }

 private:
  void (*transpose_)(const kernels::Rows&);
  BoundExtent plane_pixels_;
};

}  // namespace

std::unique_ptr<Layer> make_planes_layer(const Request& request, const Coverage& earlier) {
  const auto* copy = request.node.op.as<StridedCopy>();
  const Value y = request.node.outputs[0];
  if (copy == nullptr || y.rank() < 3 || !y.extent(-1).is_fixed() || y.extent(-1) > most_planes ||
      (element_size(y) != 1 && element_size(y) != 4))
    return nullptr;
  const int64_t planes = y.extent(-1);
  const Extent pixels = product(y.shape(), 1, y.rank() - 1);
  const bool one = same(copy->extents, {pixels, planes}) && same(copy->strides, {1, pixels});
  const bool batch = same(copy->extents, {y.extent(0), pixels, planes}) &&
                     same(copy->strides, {pixels * planes, 1, pixels});
  return same(copy->offset, 0) && (one || batch)
             ? std::make_unique<PlanesLayer>(request, y, pixels, earlier)
             : nullptr;
}

}  // namespace fuselet::cpu
