// Turns planes into pixels as the first layer of a chain, and pixels into planes as its last.
#include "backends/cpu/layers/layer.h"
#include "backends/cpu/parallel.h"
#include "ops/movement/view.h"

namespace fuselet::cpu {
namespace {

class PlanesLayer final : public Layer {
 public:
  /// `image` is the side that has its channels last.
  PlanesLayer(const Request& request, Value image, const Coverage& earlier)
      : Layer(request, OpenGeometry::of_rows(row_count(image), image.extent(-1), image.extent(-1)),
              Epilogue::Kind::none, earlier),
        transpose_(input_size_ == 1 ? target_.kernels.transpose_bytes
                                    : target_.kernels.transpose_words),
        plane_pixels_(product(image.shape(), 1, image.rank() - 1)) {
    traits_.writes_planes = image == request.node.inputs[0];
    traits_.name = traits_.writes_planes ? "pixels_to_planes" : "planes_to_pixels";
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
    const int64_t plane_bytes = plane_pixels_ * input_size_;
    const int64_t channels = geometry_.input_channels;
    for_row_parts(
        work.first, work.last, plane_pixels_, [&](int64_t image, int64_t first, int64_t last) {
          const int64_t pixel = image * plane_pixels_ + first;
          if (traits_.writes_planes) {
            transpose_({work.input.at(pixel), work.input.stride,
                        plane_of(work.output, pixel, 0).at(pixel), plane_bytes, last - first,
                        channels});
          } else {
            transpose_({plane_of(work.input, pixel, 0).at(pixel), plane_bytes,
                        work.output.at(pixel), work.output.stride, channels, last - first});
          }
        });
  }

 private:
  void (*transpose_)(const kernels::Rows&);
  BoundExtent plane_pixels_;
};

}  // namespace

std::unique_ptr<Layer> make_planes_layer(const Request& request, const Coverage& earlier,
                                         bool writes_planes) {
  const auto* copy = request.node.op.as<StridedCopy>();
  if (copy == nullptr) return nullptr;
  const Value image = writes_planes ? request.node.inputs[0] : request.node.outputs[0];
  if (image.rank() < 3 || !image.extent(-1).is_fixed() ||
      (element_size(image) != 1 && element_size(image) != 4))
    return nullptr;
  const Extent planes = image.extent(-1);
  const Extent pixels = product(image.shape(), 1, image.rank() - 1);
  // Many planes are each cut into short pieces, which pays only where it spares a trip to memory.
  const bool gains =
      (!writes_planes && planes <= most_planes) ||
      (image.rank() == 4 && image.type().bytes().typical() > request.target.cache_bytes);
  const bool fits = writes_planes ? copy->transposes(image.extent(0), pixels, planes)
                                  : copy->transposes(image.extent(0), planes, pixels);
  return gains && fits ? std::make_unique<PlanesLayer>(request, image, earlier) : nullptr;
}

}  // namespace fuselet::cpu
