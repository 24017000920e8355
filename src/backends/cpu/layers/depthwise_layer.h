// What the float and the integer depthwise convolutions share.
#pragma once

#include <cstring>

#include "backends/cpu/layers/layer.h"
#include "backends/cpu/packing/filters.h"

namespace fuselet::cpu {

class DepthwiseLayer : public Layer {
 public:
  [[nodiscard]] const Filters* late_filters() const override {
    return filters_.is_late() ? &filters_ : nullptr;
  }

 protected:
  DepthwiseLayer(const Request& request, const OpenGeometry& shape, const Coverage& earlier)
      : Layer(request, shape, Epilogue::Kind::both, earlier),
        filters_(request, coverage_, {}),
        multiplier_(shape.output_channels / shape.input_channels),
        padded_channels_(round_up(shape.output_channels, target_.kernels.lanes)) {
    traits_.name = text("depthwise_{}_{}", filters_.kind(), target_.kernels.name);
  }

  /// The start of a schedule. It divides the channels evenly into parts of about `most` at most.
  Schedule divide_channels(int64_t most, ScratchLayout& scratch) {
    part_channels_ = round_up(
        ceil_div(geometry_.output_channels, ceil_div(geometry_.output_channels, most)), 16);
    filters_.lay_out(scratch);
    epilogue_.lay_out(part_channels_, scratch);
    return {
        .parts = ceil_div(geometry_.output_channels, part_channels_),
        .granule = geometry_.output[Geometry::height] == 1 ? 24 : geometry_.output[Geometry::width],
        .cycles = geometry_.output_pixels() * geometry_.taps() * padded_channels_ /
                  target_.kernels.lanes * 2 / 3};
  }

  [[nodiscard]] int64_t channels_from(int64_t channel) const {
    return std::min(part_channels_, geometry_.output_channels - channel);
  }

  /// Bytes for one input row of a part, with each channel repeated for its outputs.
  [[nodiscard]] int64_t repeated_row_bytes() const {
    return multiplier_ == 1 ? 0 : geometry_.input[Geometry::width] * part_channels_ * input_size_;
  }

  /// An input row as the part from `channel` reads it, between two columns. That is the row itself,
  /// unless channels have to be repeated into `scratch`.
  template <class Element>
  Image input_row(const Work& work, int64_t pixel, int64_t left, int64_t right, int64_t channel,
                  std::byte* scratch) const {
    constexpr int64_t size = sizeof(Element);
    if (multiplier_ == 1) return {work.input.at(pixel) + channel * size, work.input.stride};
    const Image repeated{scratch, part_channels_ * size};
    const WindowAxis& wide = geometry_.window[Geometry::width];
    const int64_t end =
        std::min(wide.source(right - 1, wide.size - 1) + 1, geometry_.input[Geometry::width]);
    for (int64_t x = std::max<int64_t>(wide.source(left, 0), 0); x < end; ++x) {
      const std::byte* from = work.input.at(pixel + x) + channel / multiplier_ * size;
      for (int64_t i = 0, copy = channel % multiplier_; i < channels_from(channel); ++i) {
        std::memcpy(repeated.at(x) + i * size, from, size);
        if (++copy == multiplier_) {
          copy = 0;
          from += size;
        }
      }
    }
    return repeated;
  }

  Filters filters_;
  int64_t multiplier_;
  int64_t padded_channels_;
  int64_t part_channels_ = 0;
  /// The offset in the scratch of the repeated rows.
  int64_t repeated_ = 0;
};

}  // namespace fuselet::cpu
