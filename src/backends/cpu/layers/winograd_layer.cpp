// Convolution with a 3 x 3 window in its last two axes, by Winograd's minimal filtering: a GEMM for
// each point of a transformed tile. Taps along a third axis lengthen those GEMMs' sums.
//
// The transforms would spread a NaN, or the rounding error of one huge pixel, over a whole tile. So
// a float layer computes such tiles directly, from the weights as the model has them.
#include <bitset>
#include <cmath>
#include <cstring>
#include <utility>

#include "backends/cpu/layers/layer.h"
#include "backends/cpu/packing/filters.h"
#include "backends/cpu/packing/panels.h"
#include "backends/cpu/parallel.h"

namespace fuselet::cpu {
namespace {

constexpr int64_t largest_block = 48;

/// What one form of Winograd means for a layer.
struct Tiling {
  /// `depth` is the input's channels in words.
  Tiling(const Geometry& shape, int64_t depth, const CpuTarget& target,
         const kernels::WinogradKernels& kernels)
      : form(&kernels),
        side(form->outputs + 2),
        points(side * side),
        across(ceil_div(shape.output[Geometry::width], form->outputs)),
        down(ceil_div(shape.output[Geometry::height], form->outputs)),
        deep(shape.window[Geometry::depth].size),
        words(depth),
        padded_inputs(round_up(words, target.kernels.lanes)),
        weight_bytes(points * deep * words * round_up(shape.output_channels, target.kernels.lanes) *
                     4) {
    // Each block of tiles reads all the weights, and should itself stay in the cache. Planes that
    // may differ in their taps along the depth never share a block.
    const int64_t all = shape.output_pixels() / shape.output[Geometry::width] /
                        shape.output[Geometry::height] * down * across;
    run = shape.window[Geometry::depth] == WindowAxis{} ? all : down * across;
    const int64_t fitting = target.cache_bytes / 4 / (points * deep * padded_inputs * 4);
    block = std::min(
        run, std::clamp<int64_t>(fitting / 6 * 6, weight_bytes > target.cache_bytes ? 36 : 18,
                                 largest_block));

    const int64_t lanes = target.kernels.lanes;
    const int64_t transforms =
        all * points * 3 * (deep * padded_inputs + shape.output_channels) / lanes;
    cycles =
        product_cycles(target, all, all / run * ceil_div(run, block), weight_bytes) + transforms;
  }

  const kernels::WinogradKernels* form;
  /// Of a transformed tile.
  int64_t side;
  int64_t points;
  /// Tiles in a plane, and taps along the depth.
  int64_t across;
  int64_t down;
  int64_t deep;
  /// The words of one tap, and those in whole vectors.
  int64_t words;
  int64_t padded_inputs;
  int64_t weight_bytes;
  /// Tiles that may share a block, and the most that do.
  int64_t run = 0;
  int64_t block = 0;
  int64_t cycles = 0;
};

class WinogradLayer final : public Layer {
 public:
  WinogradLayer(const Request& request, const OpenGeometry& shape, const Tiling& tiling,
                const Coverage& earlier)
      : Layer(request, shape, Epilogue::Kind::finish_only, earlier),
        filters_(request, coverage_, {}),
        tiling_(tiling),
        panels_(divide_into_panels(target_.kernels, geometry_.output_channels,
                                   best_width(filters_.kernels(), tiling.block))) {
    traits_.name = text("winograd{}x{}_{}_{}", tiling.form->outputs, tiling.form->outputs,
                        filters_.kind(), target_.kernels.name);
    traits_.row_granule = tiling.form->outputs;
    traits_.repeats_work_per_part = true;
    traits_.overwrites_residual = true;
    for (int64_t tap = 0; tap < tiling.deep; ++tap) taps_.push_back(tap * tiling.padded_inputs * 4);
  }

  [[nodiscard]] int64_t weight_bytes() const override { return tiling_.weight_bytes; }
  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<WinogradLayer>(*this);
  }

  void pack(WeightCache& weights) override {
    if (!filters_.is_integer()) filters_.keep_source(weights);
    // A last byte says whether all weights are finite.
    filters_.pack(weights, Digest().add("winograd").add({tiling_.side, panels_[0].vectors}),
                  weight_bytes() + 1,
                  [&](Filters::Reader& reader, std::byte* to) { pack_points(reader, to); });
  }

  Schedule choose_schedule(const Binding& /*binding*/, ScratchLayout& scratch) override {
    tiling_ = Tiling(geometry_, tiling_.words, target_, *tiling_.form);
    filters_.lay_out(scratch);
    const int64_t widest = widest_row_bytes();

    input_stride_ = odd_lines(tiling_.block * tile_bytes());
    output_stride_ = odd_lines(tiling_.block * widest);
    inputs_ = scratch.add(tiling_.points * input_stride_);
    outputs_ = scratch.add(tiling_.points * output_stride_);
    if (!filters_.is_integer()) {
      direct_panel_ = scratch.add(geometry_.taps() * tiling_.words * widest);
      reader_memory_ = scratch.add(filters_.reader_bytes());
    }
    direct_taps_.clear();
    for (const kernels::Index plane : taps_) {
      for (int64_t tap = 0; tap < 9; ++tap)
        direct_taps_.push_back(plane + (tap / 3 * tiling_.side + tap % 3) * input_stride_);
    }
    return {.parts = std::ssize(panels_),
            .granule = traits_.row_granule * geometry_.output[Geometry::width],
            .cycles = tiling_.cycles};
  }

  /// Takes the rows of tiles that start within the work.
  void compute(const Work& work) const override {
    const Filters::Start start = filters_.start(work);
    const auto first_tile = [&](int64_t pixel) {
      const int64_t row = ceil_div(pixel, geometry_.output[Geometry::width]);
      const int64_t height = geometry_.output[Geometry::height];
      return (row / height * tiling_.down + ceil_div(row % height, tiling_.form->outputs)) *
             tiling_.across;
    };
    for_row_parts(
        first_tile(work.first), first_tile(work.last), tiling_.run,
        [&](int64_t run, int64_t first, int64_t last) {
          while (first < last) {
            const int64_t count =
                last - first <= tiling_.block
                    ? last - first
                    : round_up(ceil_div(last - first, ceil_div(last - first, tiling_.block)), 6);
            compute_block(work, start, run * tiling_.run + first, std::min(count, tiling_.block));
            first += std::min(count, tiling_.block);
          }
        });
  }

 private:
  struct Tile {
    int64_t plane;
    /// Of its first output.
    int64_t y;
    int64_t x;
  };

  [[nodiscard]] int64_t tile_bytes() const { return tiling_.deep * tiling_.padded_inputs * 4; }

  template <class Visitor>
  void for_tiles(int64_t first, int64_t count, const Visitor& visit) const {
    const int64_t step = tiling_.form->outputs;
    Tile tile{first / tiling_.across / tiling_.down, first / tiling_.across % tiling_.down * step,
              first % tiling_.across * step};
    for (int64_t i = 0; i < count; ++i) {
      visit(i, tile);
      if ((tile.x += step) < geometry_.output[Geometry::width]) continue;
      tile = tile.y + step < geometry_.output[Geometry::height] ? Tile{tile.plane, tile.y + step, 0}
                                                                : Tile{tile.plane + 1, 0, 0};
    }
  }

  [[nodiscard]] int64_t widest_row_bytes() const {
    return std::ranges::max(panels_, {}, &Panel::row_bytes).row_bytes;
  }

  void pack_points(Filters::Reader& reader, std::byte* const packed) const {
    const int64_t widest = widest_row_bytes();
    const int64_t depth = geometry_.taps() * tiling_.words;
    const Buffer spare(depth * widest);
    std::byte* const direct = spare.data();
    std::vector<std::byte> words(filters_.is_integer() ? spare.size() : 0);
    bool are_finite = true;
    for (std::byte* to = packed; const Panel& panel : panels_) {
      if (filters_.is_integer()) {
        reader.convert_stretches(panel.first_channel, panel.channels, geometry_.input_channels,
                                 tiling_.words, words.data());
        panel.pack(target_.kernels, words.data(), depth * 4, depth, direct);
        panel.arrange(filters_.kernels(), geometry_.taps(), tiling_.words, direct);
      } else {
        reader.pack(panel.first_channel, panel, direct);
      }
      const int64_t tap_bytes = tiling_.words * panel.row_bytes;
      const int64_t point_bytes = tiling_.deep * tap_bytes;
      for (int64_t tap = 0; tap < tiling_.deep; ++tap) {
        tiling_.form->weights({direct + tap * 9 * tap_bytes, tap_bytes, to + tap * tap_bytes,
                               point_bytes, 1, tap_bytes / 4});
      }
      if (!filters_.is_integer()) {
        // The second point of the second row depends on all nine taps.
        float sum = 0;
        target_.kernels.fold_rows[static_cast<int>(kernels::Fold::sum)](
            {to + (tiling_.side + 1) * point_bytes, 0, reinterpret_cast<std::byte*>(&sum), 4, 1,
             point_bytes / 4},
            1);
        are_finite = are_finite && std::isfinite(sum);
      }
      to += tiling_.points * point_bytes;
    }
    packed[weight_bytes()] = static_cast<std::byte>(are_finite);
  }

  /// The part of one input plane that the tile at `index` of its block reads.
  [[nodiscard]] kernels::WinogradInput input_of(const Work& work, const Filters::Start& start,
                                                int64_t index, const Tile& tile,
                                                const Geometry::Taps& deep, int64_t tap) const {
    const auto inside = [&](int axis, int64_t from) {
      const auto below = [&](int64_t end) {
        return (1U << std::clamp<int64_t>(end - from, 0, tiling_.side)) - 1;
      };
      return below(geometry_.input[axis]) & ~below(0);
    };
    const int64_t planes = geometry_.output[Geometry::depth];
    const int64_t z =
        geometry_.window[Geometry::depth].source(tile.plane % planes, deep.first + tap);
    const int64_t y = geometry_.window[Geometry::height].source(tile.y, 0);
    const int64_t x = geometry_.window[Geometry::width].source(tile.x, 0);
    const int64_t image = tile.plane / planes;
    return {work.input.at(geometry_.input_pixel(image, z, y) + x),
            work.input.stride,
            work.input.stride * geometry_.input[Geometry::width],
            inside(Geometry::height, y),
            inside(Geometry::width, x),
            geometry_.input_channels,
            work.scratch + inputs_ + index * tile_bytes() + taps_[tap],
            input_stride_,
            start.input};
  }

  /// Puts each pixel of the tile, or zeros for padding, in the place of one point.
  void copy_pixels(const kernels::WinogradInput& tile) const {
    for (int64_t point = 0; point < tiling_.points; ++point) {
      const int64_t row = point / tiling_.side;
      const int64_t column = point % tiling_.side;
      std::byte* to = tile.output + point * tile.point_stride;
      if ((tile.rows_inside >> row & tile.columns_inside >> column & 1) == 0) {
        std::memset(to, 0, tile.channels * 4);
      } else {
        std::memcpy(to, tile.corner + row * tile.row_stride + column * tile.pixel_stride,
                    tile.channels * 4);
      }
    }
  }

  void compute_block(const Work& work, const Filters::Start& start, int64_t first,
                     int64_t count) const {
    const auto [planes, height, width] = geometry_.output;
    const Geometry::Taps deep =
        geometry_.taps_inside(Geometry::depth, first / tiling_.across / tiling_.down % planes);
    const bool has_floats = !filters_.is_integer();
    const bool has_odd_weights = filters_.packed(work)[weight_bytes()] == std::byte{0};
    std::bitset<largest_block> is_direct;
    for_tiles(first, count, [&, height = height, width = width](int64_t i, const Tile& tile) {
      for (int64_t tap = 0; tap < deep.count && !is_direct[i]; ++tap) {
        const kernels::WinogradInput input = input_of(work, start, i, tile, deep, tap);
        is_direct[i] =
            has_odd_weights ||
            (has_floats && !tiling_.form->is_safe(input, height - tile.y, width - tile.x));
        if (!is_direct[i]) tiling_.form->input(input);
      }
      for (int64_t tap = 0; tap < deep.count && is_direct[i]; ++tap)
        copy_pixels(input_of(work, start, i, tile, deep, tap));
    });
    std::pmr::monotonic_buffer_resource memory(work.scratch + reader_memory_,
                                               filters_.reader_bytes());
    std::optional<Filters::Reader> source;
    if (is_direct.any()) source.emplace(filters_.source(&memory));
    for (int64_t part = work.first_part; part < work.last_part; ++part) {
      if (source)
        source->pack(panels_[part].first_channel, panels_[part], work.scratch + direct_panel_);
      if (std::cmp_less(is_direct.count(), count)) multiply(work, panels_[part], deep, count);
      for_tiles(first, count, [&](int64_t i, const Tile& tile) {
        if (is_direct[i]) return compute_directly(work, start.bias, panels_[part], i, tile, deep);
        finish(work, start.bias, panels_[part], i, tile);
      });
    }
  }

  /// An ordinary GEMM for each row of a tile whose pixels were copied.
  void compute_directly(const Work& work, const std::byte* bias, const Panel& panel, int64_t index,
                        const Tile& tile, const Geometry::Taps& deep) const {
    const auto [planes, height, width] = geometry_.output;
    const std::byte* weights =
        work.scratch + direct_panel_ + deep.first * 9 * tiling_.words * panel.row_bytes;
    for (int64_t row = 0; row < std::min(tiling_.form->outputs, height - tile.y); ++row) {
      const int64_t pixel = (tile.plane * height + tile.y + row) * width + tile.x;
      kernels::Finish finish = epilogue_.finish(work, pixel, panel.first_channel);
      finish.bias = bias + panel.first_channel * 4;
      panel.kernel(filters_.kernels())(
          {.input =
               work.scratch + inputs_ + index * tile_bytes() + row * tiling_.side * input_stride_,
           .row_stride = input_stride_,
           .rows = std::min(tiling_.form->outputs, width - tile.x),
           .taps = direct_taps_.data(),
           .tap_count = deep.count * 9,
           .depth = tiling_.words,
           .panel = weights,
           .upcoming = weights,
           .channels = panel.channels,
           .output = work.output.at(pixel) + panel.first_channel * output_size_,
           .output_stride = work.output.stride,
           .finish = finish});
    }
  }

  void multiply(const Work& work, const Panel& panel, const Geometry::Taps& deep,
                int64_t tiles) const {
    if (deep.count == 0) {
      std::memset(work.scratch + outputs_, 0, tiling_.points * output_stride_);
      return;
    }
    const int64_t tap_bytes = tiling_.words * panel.row_bytes;
    int64_t offset = panel.first_channel * 4 * tiling_.words * tiling_.deep * tiling_.points +
                     deep.first * tap_bytes;
    for (int64_t point = 0; point < tiling_.points; ++point) {
      const int64_t next = offset + tiling_.deep * tap_bytes;
      panel.kernel(filters_.kernels())(
          {.input = work.scratch + inputs_ + point * input_stride_,
           .row_stride = tile_bytes(),
           .rows = tiles,
           .taps = taps_.data(),
           .tap_count = deep.count,
           .depth = tiling_.words,
           .panel = filters_.packed(work) + offset,
           .upcoming = filters_.packed(work) + (next < weight_bytes() ? next : 0),
           .upcoming_bytes = deep.count * tap_bytes,
           .channels = panel.row_bytes / 4,
           .output = work.scratch + outputs_ + point * output_stride_,
           .output_stride = panel.row_bytes,
           .finish = {.bias = no_bias.data()}});
      offset = next;
    }
  }

  void finish(const Work& work, const std::byte* bias, const Panel& panel, int64_t index,
              const Tile& tile) const {
    const auto [planes, height, width] = geometry_.output;
    const int64_t pixel = (tile.plane * height + tile.y) * width + tile.x;
    kernels::Finish finish = epilogue_.finish(work, pixel, panel.first_channel);
    finish.bias = bias + panel.first_channel * 4;
    tiling_.form->output({work.scratch + outputs_ + index * panel.row_bytes, output_stride_,
                          height - tile.y, width - tile.x, panel.channels, width,
                          work.output.at(pixel) + panel.first_channel * output_size_,
                          work.output.stride, finish});
  }

  Filters filters_;
  Tiling tiling_;
  std::vector<Panel> panels_;
  std::vector<kernels::Index> taps_;
  /// From a copied tile's pixel to each pixel of its window.
  std::vector<kernels::Index> direct_taps_;
  /// The transformed tiles in the scratch: offsets, and the bytes from one point to the next.
  int64_t inputs_ = 0;
  int64_t outputs_ = 0;
  int64_t input_stride_ = 0;
  int64_t output_stride_ = 0;
  /// Also in the scratch, for the tiles that are computed directly.
  int64_t direct_panel_ = 0;
  int64_t reader_memory_ = 0;
};

}  // namespace

std::unique_ptr<Layer> make_winograd_layer(const Request& request, const OpenGeometry& open,
                                           const Coverage& earlier) {
  const CpuTarget& target = request.target;
  const Geometry geometry = open.typical();
  for (const int axis : {Geometry::height, Geometry::width}) {
    const WindowAxis& along = geometry.window[axis];
    if (along.size != 3 || along.stride != 1 || along.dilation != 1) return nullptr;
  }
  std::span<const kernels::WinogradKernels> forms = target.kernels.winograd;
  int64_t words = geometry.input_channels;
  if (const DataType dtype = request.node.inputs[0].dtype(); !is_float(dtype)) {
    // Products of four bytes are quicker than this would be.
    if (!is_8_bit(dtype) || target.kernels.quads.stage != nullptr ||
        geometry.window[Geometry::depth] != WindowAxis{} ||
        geometry.input_channels > INT32_MAX / (4 * 9 * 255 * 255)) {
      return nullptr;
    }
    forms = {&target.kernels.integer_winograd, 1};
    words = ceil_div(words, 2);
  } else if (target.kernels.bfloats.beats_floats != nullptr &&
             short_float_kernels(target, words) != nullptr) {
    return nullptr;
  }
  const int64_t bytes =
      geometry.taps() * words * round_up(geometry.output_channels, target.kernels.lanes) * 4;
  const int64_t passes = geometry.batch * geometry.output[Geometry::depth];
  // A form has to gain a fifth to be worth its larger weights and errors.
  int64_t best_cycles = product_cycles(target, geometry.output_pixels(), passes, bytes);
  if (geometry.output_channels * 4 <= target.kernels.lanes &&
      dots_are_quicker(target.kernels, geometry.output_channels, 3 * words,
                       geometry.taps() * words)) {
    return nullptr;
  }
  const kernels::WinogradKernels* best = nullptr;
  for (const kernels::WinogradKernels& form : forms) {
    const int64_t cycles = Tiling(geometry, words, target, form).cycles;
    if (cycles / 4 * 5 >= best_cycles) continue;
    best = &form;
    best_cycles = cycles;
  }
  return best == nullptr ? nullptr
                         : std::make_unique<WinogradLayer>(
                               request, open, Tiling(geometry, words, target, *best), earlier);
}

}  // namespace fuselet::cpu
