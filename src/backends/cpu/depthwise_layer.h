// What the float and the integer depthwise convolutions share.
#pragma once

#include <cstring>

#include "backends/cpu/filters.h"
#include "backends/cpu/layer.h"

namespace fuselet::cpu {

class DepthwiseLayer : public Layer {
 public:
  [[nodiscard]] const Filters* late_filters() const override {
    return filters_.is_late() ? &filters_ : nullptr;
  }

 protected:
  DepthwiseLayer(const Request& request, const OpenGeometry& shape, Match& match)
      : Layer(request, shape, Epilogue::Kind::both, match),
        filters_(request, match, {}),
        multiplier_(shape.output_channels / shape.input_channels),
        padded_channels_(round_up(shape.output_channels, target.kernels.lanes)) {
    name = text("depthwise_{}_{}", filters_.kind(), target.kernels.name);
  }

  /// The start of a schedule. It divides the channels evenly into parts of about `most` at most.
  void divide_channels(int64_t most, ScratchLayout& scratch) {
    granule = geometry.output[Geometry::height] == 1 ? 24 : geometry.output[Geometry::width];
    cycles += geometry.output_pixels() * geometry.taps() * padded_channels_ / target.kernels.lanes *
              2 / 3;
    part_channels_ =
        round_up(ceil_div(geometry.output_channels, ceil_div(geometry.output_channels, most)), 16);
    parts = ceil_div(geometry.output_channels, part_channels_);
    filters_.lay_out(scratch);
    epilogue.lay_out(part_channels_, scratch);
  }

  [[nodiscard]] int64_t channels_from(int64_t channel) const {
    return std::min(part_channels_, geometry.output_channels - channel);
  }

  /// Bytes for one input row of a part, with each channel repeated for its outputs.
  [[nodiscard]] int64_t repeated_row_bytes() const {
    return multiplier_ == 1 ? 0 : geometry.input[Geometry::width] * part_channels_ * input_size;
  }

  /// An input row as the part from `channel` reads it, between two columns. That is the row itself,
  /// unless channels have to be repeated into `scratch`.
  template <class Element>
  Image input_row(const Work& work, int64_t pixel, int64_t left, int64_t right, int64_t channel,
                  std::byte* scratch) const {
    constexpr int64_t size = sizeof(Element);
    if (multiplier_ == 1) return {work.input.at(pixel) + channel * size, work.input.stride};
    const Image repeated{scratch, part_channels_ * size};
    const WindowAxis& wide = geometry.window[Geometry::width];
    const int64_t end =
        std::min(wide.source(right - 1, wide.size - 1) + 1, geometry.input[Geometry::width]);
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
