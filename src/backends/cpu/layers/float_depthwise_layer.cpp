#include "backends/cpu/layers/depthwise_layer.h"
#include "backends/cpu/parallel.h"

namespace fuselet::cpu {
namespace {

class FloatDepthwiseLayer final : public DepthwiseLayer {
 public:
  FloatDepthwiseLayer(const Request& request, const OpenGeometry& shape, const Coverage& earlier)
      : DepthwiseLayer(request, shape, earlier),
        group_channels_(request.node.inputs[1].extent(-1)) {
    if (group_channels_ > 1) traits_.name = text("narrow_groups_f32_{}", target_.kernels.name);
  }

  [[nodiscard]] int64_t weight_bytes() const override { return geometry_.taps() * tap_bytes(); }
  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<FloatDepthwiseLayer>(*this);
  }

  void pack(WeightCache& weights) override {
    filters_.pack(weights, Digest().add("depthwise"), weight_bytes(),
                  [this](Filters::Reader& reader, std::byte* to) {
                    if (group_channels_ > 1) return pack_groups(reader, to);
                    reader.pack(0,
                                {0, geometry_.output_channels,
                                 padded_channels_ / target_.kernels.lanes, padded_channels_ * 4},
                                to);
                  });
  }

  Schedule choose_schedule(const Binding& /*binding*/, ScratchLayout& scratch) override {
    // The rows of one window should stay in the first-level cache for the next.
    const int64_t window_bytes =
        (geometry_.window[Geometry::height].size + 1) * geometry_.input[Geometry::width] * 4;
    const Schedule schedule =
        divide_channels(std::clamp<int64_t>((24 << 10) / window_bytes, 128, 256), scratch);
    repeated_ = scratch.add(geometry_.window[Geometry::height].size * repeated_row_bytes());
    return schedule;
  }

  void compute(const Work& work) const override {
    for (int64_t part = work.first_part; part < work.last_part; ++part) {
      for_row_parts(work.first, work.last, geometry_.output[Geometry::width],
                    [&](int64_t row, int64_t left, int64_t right) {
                      compute_row(work, row, left, right, part * part_channels_);
                    });
    }
  }

 private:
  [[nodiscard]] int64_t tap_bytes() const { return group_channels_ * padded_channels_ * 4; }

  void pack_groups(Filters::Reader& reader, std::byte* to) const {
    std::memset(to, 0, weight_bytes());
    for (int64_t output = 0; output < geometry_.output_channels; ++output) {
      const std::byte* from = reader.stored(output, 1);
      for (int64_t i = 0; i < geometry_.taps() * group_channels_; ++i) {
        const int64_t input = output - output % group_channels_ + i % group_channels_;
        std::memcpy(to + i / group_channels_ * tap_bytes() +
                        ((input ^ output) * padded_channels_ + input) * 4,
                    from + i * 4, 4);
      }
    }
  }

  void compute_row(const Work& work, int64_t index, int64_t left, int64_t right,
                   int64_t channel) const {
    const WindowAxis& wide = geometry_.window[Geometry::width];
    const Geometry::Row row = geometry_.row(index);
    const Geometry::Taps taps = geometry_.taps_inside(Geometry::height, row.y);
    const int64_t pixel = geometry_.input_pixel(row.image, row.z, taps.source);
    const int64_t row_step =
        geometry_.window[Geometry::height].dilation * geometry_.input[Geometry::width];
    // The kernel offsets this even in a row that reads only padding.
    Image input{work.scratch};
    for (int64_t i = multiplier_ == 1 ? 1 : taps.count; i-- > 0;) {
      input = input_row<float>(work, pixel + i * row_step, left, right, channel,
                               work.scratch + repeated_ + i * repeated_row_bytes());
    }
    // The processor does not see a pattern in the walk of a tile, and would wait for each line.
    const int64_t upcoming_rows =
        work.input_is_far && multiplier_ == 1
            ? std::min(geometry_.window[Geometry::height].stride, taps.count)
            : 0;
    epilogue_.produce(
        work, index * geometry_.output[Geometry::width] + left, right - left, channel,
        channels_from(channel),
        [&](kernels::Finish finish, std::byte* output, int64_t stride, int64_t offset,
            int64_t pixels) {
          finish.bias = filters_.start(work).bias + channel * 4;
          target_.kernels.depthwise({
              .input = input.data,
              .rows = taps.count,
              .row_stride = multiplier_ == 1 ? row_step * input.stride : repeated_row_bytes(),
              .pixel_stride = input.stride,
              .input_width = geometry_.input[Geometry::width],
              .first_column = wide.source(left + offset, 0),
              .size = wide.size,
              .stride = wide.stride,
              .dilation = wide.dilation,
              .group_channels = group_channels_,
              .weights = filters_.packed(work) + taps.first * wide.size * tap_bytes() + channel * 4,
              .tap_stride = tap_bytes(),
              .upcoming = taps.count * row_step * input.stride,
              .upcoming_rows = upcoming_rows,
              .pixels = pixels,
              .channels = channels_from(channel),
              .output = output,
              .output_stride = stride,
              .finish = finish,
          });
        });
  }

  /// Above 1 for a grouped convolution, whose groups are too narrow to fill a GEMM's vectors.
  int64_t group_channels_;
};

}  // namespace

LayerOffer make_float_depthwise_layer(const Request& request, const OpenGeometry& geometry,
                                      const Coverage& earlier) {
  return std::make_unique<FloatDepthwiseLayer>(request, geometry, earlier);
}

}  // namespace fuselet::cpu
