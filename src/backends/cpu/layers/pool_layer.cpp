// Pooling, and reductions that leave the last axis: those are one window over everything.
#include "backends/cpu/layers/layer.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/reduction.h"

namespace fuselet::cpu {
namespace {

constexpr int64_t part_channels = 256;

class PoolLayer final : public Layer {
 public:
  PoolLayer(const Request& request, const OpenGeometry& shape, const Pool& op, bool by_rows,
            const Coverage& earlier)
      : Layer(request, shape, by_rows ? Epilogue::Kind::program_only : Epilogue::Kind::none,
              earlier),
        mean_(op.kind == Reduction::mean),
        count_padding_(op.count_padding) {
    const DataType dtype = request.node.inputs[0].dtype();
    const int fold = *fold_of(op.kind);
    kernel_ =
        is_float(dtype) ? target_.kernels.pool_floats[fold] : target_.kernels.pool_bytes[fold];
    if (is_16_bit(dtype)) kernel_ = target_.kernels.pool_int16[fold];
    flip_ = dtype == DataType::int8 ? 0x80 : (dtype == DataType::uint16 ? 0x8000 : 0);
    traits_.name = text("{}_pool_{}_{}", op.kind, dtype, target_.kernels.name);
    traits_.takes_pitch = by_rows;
    traits_.is_local = request.node.op.as<Pool>() != nullptr;
  }

  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<PoolLayer>(*this);
  }

  Schedule choose_schedule(const Binding& /*binding*/, ScratchLayout& scratch) override {
    epilogue_.lay_out(std::min(part_channels, geometry_.output_channels), scratch);
    return {
        .parts = ceil_div(geometry_.output_channels, part_channels),
        .granule = geometry_.output[Geometry::height] == 1 ? 1 : geometry_.output[Geometry::width],
        .cycles = cycles_to_move(input_bytes())};
  }

  void compute(const Work& work) const override {
    const int64_t width = geometry_.output[Geometry::width];
    for (int64_t part = work.first_part; part < work.last_part; ++part) {
      const int64_t channel = part * part_channels;
      const int64_t channels = std::min(part_channels, geometry_.output_channels - channel);
      epilogue_.produce(work, work.first, work.last - work.first, channel, channels,
                        [&](const kernels::Finish&, std::byte* output, int64_t stride,
                            int64_t offset, int64_t pixels) {
                          const Image to{output, stride, work.first + offset};
                          for_row_parts(to.first, to.first + pixels, width,
                                        [&](int64_t row, int64_t left, int64_t right) {
                                          pool_row(work.input, row, left, right, channel,
                                                   {.channels = channels,
                                                    .output = to.at(row * width + left),
                                                    .output_stride = stride});
                                        });
                        });
    }
  }

 private:
  [[nodiscard]] int64_t divisor(int axis, int64_t at, int64_t inside) const {
    const WindowAxis& along = geometry_.window[axis];
    return count_padding_ ? along.first_tap_from(at, geometry_.input[axis] + along.pad_after)
                          : inside;
  }

  void pool_row(const Image& input, int64_t index, int64_t left, int64_t right, int64_t channel,
                kernels::Pooling pooling) const {
    const auto& [deep, high, wide] = geometry_.window;
    const Geometry::Row row = geometry_.row(index);
    const Geometry::Taps z = geometry_.taps_inside(Geometry::depth, row.z);
    const Geometry::Taps y = geometry_.taps_inside(Geometry::height, row.y);
    const int64_t row_bytes = geometry_.input[Geometry::width] * input.stride;
    pooling.input_step = wide.stride * input.stride;
    pooling.counts[0] = z.count;
    pooling.counts[1] = y.count;
    pooling.strides[0] = deep.dilation * geometry_.input[Geometry::height] * row_bytes;
    pooling.strides[1] = high.dilation * row_bytes;
    pooling.strides[2] = wide.dilation * input.stride;
    pooling.flip = flip_;
    const int64_t outer_divisor =
        divisor(Geometry::depth, row.z, z.count) * divisor(Geometry::height, row.y, y.count);
    for (int64_t column = left; column < right; column += pooling.pixels) {
      const Geometry::Taps x = geometry_.taps_inside(Geometry::width, column);
      // Whole windows go together, up to the first that the border cuts.
      const int64_t room =
          geometry_.input[Geometry::width] - 1 - wide.source(column, wide.size - 1);
      pooling.pixels = x.count < wide.size ? 1 : std::min(right - column, room / wide.stride + 1);
      pooling.counts[2] = x.count;
      pooling.input = input.at(geometry_.input_pixel(row.image, z.source, y.source) + x.source) +
                      channel * input_size_;
      if (mean_)
        pooling.scale = 1 / static_cast<float>(std::max<int64_t>(
                                outer_divisor * divisor(Geometry::width, column, x.count), 1));
      kernel_(pooling);
      pooling.output += pooling.pixels * pooling.output_stride;
    }
  }

  void (*kernel_)(const kernels::Pooling&) = nullptr;
  bool mean_;
  bool count_padding_;
  int flip_ = 0;
};

}  // namespace

LayerOffer make_pool_layer(const Request& request, const Coverage& earlier) {
  const Node& node = request.node;
  const Value x = node.inputs[0];
  const Value y = node.outputs[0];
  if (x.dtype() != DataType::float32 && !is_8_bit(x.dtype()) && !is_16_bit(x.dtype()))
    return refuse_type(x);
  const auto* pool = node.op.as<Pool>();
  const Pool op = pool != nullptr ? *pool : Pool{node.op.as<Reduce>()->kind};
  if (!fold_of(op.kind)) return Refusal{text("there is no kernel for a {}", op.kind)};
  OpenGeometry geometry;
  Extent cells = 1;
  if (pool != nullptr) {
    if (op.window.size() > 3) return Refusal{"its window has more than three axes"};
    geometry = OpenGeometry::of(x.shape(), y.shape(), op.window);
    for (const WindowAxis& along : op.window) cells *= along.size;
  } else {
    const std::optional<ReducedExtents> extents = reduced_extents(node);
    if (!extents) return Refusal{"the reduced axes are not neighbours"};
    const auto [outer, reduced, inner] = *extents;
    geometry = OpenGeometry::of_reduction(outer, reduced, inner);
    cells = reduced;
  }
  if (y.dtype() == DataType::int64 && cells > 1 << 16) return Refusal{"its sums may need 64 bits"};
  return std::make_unique<PoolLayer>(request, geometry, op,
                                     same(geometry.input_channels, x.extent(-1)), earlier);
}

}  // namespace fuselet::cpu
