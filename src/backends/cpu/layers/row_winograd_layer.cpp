// Float convolution by Winograd's F(4, 3) along the rows alone, which halves the products. It suits
// sound, large windows and dilation. The taps of a row go in threes, and those and the window's
// rows lengthen the sums of a GEMM for each of a tile's six points.
//
// As in winograd_layer.cpp, a tile that would spread a NaN or a large error is computed directly.

#include <cmath>
#include <cstring>

#include "backends/cpu/layers/layer.h"
#include "backends/cpu/packing/filters.h"
#include "backends/cpu/packing/panels.h"
#include "backends/cpu/parallel.h"

namespace fuselet::cpu {
namespace {

/// A tile is four outputs of a row, a dilation apart.
struct RowTiling {
  static constexpr int64_t outputs = 4;
  static constexpr int64_t points = 6;
  static constexpr int64_t most_tiles = 48;
  static constexpr int64_t most_rows = 16;

  RowTiling(const Geometry& shape, const CpuTarget& target)
      : wide(shape.window[Geometry::width]),
        threes(ceil_div(wide.size, 3)),
        stretches(shape.window[Geometry::height].size * threes),
        stretch_bytes(round_up(shape.input_channels, target.kernels.lanes) * 4),
        output_bytes(round_up(shape.output_channels, target.kernels.lanes) * 4),
        point_bytes(stretches * shape.input_channels * output_bytes),
        across(tiles_before(shape.output[Geometry::width])) {
    const int64_t tiles = shape.output_pixels() / shape.output[Geometry::width] * across;
    // Each block of tiles reads all the weights, and should itself stay in the cache.
    const int64_t fitting = target.cache_bytes / 4 / (points * stretches * stretch_bytes);
    block = std::min(
        tiles, std::clamp<int64_t>(fitting / 6 * 6,
                                   points * point_bytes > target.cache_bytes ? most_tiles : 12,
                                   most_tiles));
    const int64_t vectors = (stretches * stretch_bytes + output_bytes) / (4 * target.kernels.lanes);
    cycles = product_cycles(target, tiles, ceil_div(tiles, block), points * point_bytes) +
             tiles * (20 * vectors + 20 * stretches + 120);
  }

  /// How many tiles of a row start before a column.
  [[nodiscard]] int64_t tiles_before(int64_t column) const {
    const int64_t span = outputs * wide.dilation;
    return column / span * wide.dilation + std::min(column % span, wide.dilation);
  }

  WindowAxis wide;
  int64_t threes;
  /// In one point of a tile.
  int64_t stretches;
  int64_t stretch_bytes;
  int64_t output_bytes;
  /// Of the weights of one point.
  int64_t point_bytes;
  /// The tiles in a row, and the most in a block.
  int64_t across;
  int64_t block = 0;
  int64_t cycles = 0;
};

class RowWinogradLayer final : public Layer {
 public:
  RowWinogradLayer(const Request& request, const OpenGeometry& shape, const RowTiling& tiling,
                   const Coverage& earlier)
      : Layer(request, shape, Epilogue::Kind::finish_only, earlier),
        filters_(request, coverage_, {}),
        tiling_(tiling),
        panels_(divide_into_panels(target_.kernels, geometry_.output_channels,
                                   filters_.kernels().best_width)) {
    traits_.name = text("winograd1x4_f32_{}", target_.kernels.name);
    traits_.row_granule = 1;
    traits_.repeats_work_per_part = true;
    traits_.overwrites_residual = true;
    for (int64_t i = 0; i < tiling.stretches; ++i) taps_.push_back(i * tiling.stretch_bytes);
    // Without gaps between them, the stretches are one.
    if (tiling.stretch_bytes == geometry_.input_channels * 4) taps_.resize(1);
  }

  [[nodiscard]] int64_t weight_bytes() const override {
    return RowTiling::points * tiling_.point_bytes;
  }
  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<RowWinogradLayer>(*this);
  }

  void pack(WeightCache& weights) override {
    filters_.keep_source(weights);
    // A last byte says whether all weights are finite.
    filters_.pack(weights, Digest().add("row winograd").add(panels_[0].vectors), weight_bytes() + 1,
                  [&](Filters::Reader& reader, std::byte* to) { pack_points(reader, to); });
  }

  /// Takes the tiles that start within the work.
  void compute(const Work& work) const override {
    const int64_t width = geometry_.output[Geometry::width];
    const auto tiles_before = [&](int64_t pixel) {
      return pixel / width * tiling_.across + tiling_.tiles_before(pixel % width);
    };
    for (int64_t first = tiles_before(work.first), last = tiles_before(work.last); first < last;) {
      const int64_t even =
          round_up(ceil_div(last - first, ceil_div(last - first, tiling_.block)), 6);
      const int64_t count = std::min({even, tiling_.block, last - first});
      compute_block(work, first, count);
      first += count;
    }
  }

 private:
  struct Tile {
    /// Of its first output.
    int64_t pixel = 0;
    int64_t outputs = 0;
    bool is_direct = false;
  };

  Schedule choose_schedule(const Binding& /*binding*/, ScratchLayout& scratch) override {
    tiling_ = RowTiling(geometry_, target_);
    filters_.lay_out(scratch);
    input_stride_ = odd_lines(tiling_.block * tile_bytes());
    output_stride_ = odd_lines(tiling_.block * odd_lines(tiling_.output_bytes));
    inputs_ = scratch.add(RowTiling::points * input_stride_);
    outputs_ = scratch.add(RowTiling::points * output_stride_);
    direct_panel_ = scratch.add(geometry_.taps() * geometry_.input_channels * widest_row_bytes());
    reader_memory_ = scratch.add(filters_.reader_bytes());
    direct_taps_.clear();
    for (int64_t tap = 0; tap < geometry_.taps(); ++tap) {
      const int64_t column = tap % tiling_.wide.size;
      direct_taps_.push_back(column % 3 * input_stride_ +
                             (tap / tiling_.wide.size * tiling_.threes + column / 3) *
                                 tiling_.stretch_bytes);
    }
    const int64_t granule =
        geometry_.output[Geometry::height] == 1 ? 48 : geometry_.output[Geometry::width];
    return {.parts = std::ssize(panels_), .granule = granule, .cycles = tiling_.cycles};
  }

  [[nodiscard]] int64_t tile_bytes() const {
    return odd_lines(tiling_.stretches * tiling_.stretch_bytes);
  }
  [[nodiscard]] int64_t widest_row_bytes() const {
    return std::ranges::max(panels_, {}, &Panel::row_bytes).row_bytes;
  }
  /// Of a panel, within the weights of one point.
  [[nodiscard]] int64_t offset_of(const Panel& panel) const {
    return panel.first_channel * 4 * tiling_.stretches * geometry_.input_channels;
  }

  void pack_points(Filters::Reader& reader, std::byte* const packed) const {
    const int64_t size = tiling_.wide.size;
    const Buffer spare((geometry_.taps() + 3) * geometry_.input_channels * widest_row_bytes());
    for (const Panel& panel : panels_) {
      const int64_t tap_bytes = geometry_.input_channels * panel.row_bytes;
      reader.pack(panel.first_channel, panel, spare.data());
      for (int64_t stretch = 0; stretch < tiling_.stretches; ++stretch) {
        const int64_t column = stretch % tiling_.threes * 3;
        std::byte* three = spare.data() + (stretch / tiling_.threes * size + column) * tap_bytes;
        if (column + 3 > size) {
          std::byte* const filled = spare.data() + geometry_.taps() * tap_bytes;
          std::fill(std::copy_n(three, (size - column) * tap_bytes, filled), filled + 3 * tap_bytes,
                    std::byte{});
          three = filled;
        }
        target_.kernels.row_winograd.weights({three, tap_bytes,
                                              packed + offset_of(panel) + stretch * tap_bytes,
                                              tiling_.point_bytes, 1, tap_bytes / 4});
      }
    }
    // The second point depends on all three taps.
    float sum = 0;
    target_.kernels.fold_rows[static_cast<int>(kernels::Fold::sum)](
        {packed + tiling_.point_bytes, 0, reinterpret_cast<std::byte*>(&sum), 4, 1,
         tiling_.point_bytes / 4},
        1);
    packed[weight_bytes()] = static_cast<std::byte>(std::isfinite(sum));
  }

  /// Transforms the tile that starts at column `x` of an output row, or copies its pixels.
  [[nodiscard]] Tile stage(const Work& work, int64_t output_row, int64_t x, std::byte* to) const {
    const WindowAxis& wide = tiling_.wide;
    const WindowAxis& high = geometry_.window[Geometry::height];
    const int64_t width = geometry_.output[Geometry::width];
    const Geometry::Row row = geometry_.row(output_row);
    const int64_t left = wide.source(x, 0);
    std::array<const std::byte*, RowTiling::most_rows> rows;
    for (int64_t tap = 0; tap < high.size; ++tap) {
      const int64_t y = high.source(row.y, tap);
      const bool is_padding = y < 0 || y >= geometry_.input[Geometry::height];
      rows[tap] =
          is_padding ? nullptr : work.input.at(geometry_.input_pixel(row.image, 0, y) + left);
    }
    const int64_t outputs =
        x + 3 * wide.dilation < width ? RowTiling::outputs : ceil_div(width - x, wide.dilation);
    // The pixels that only fill up the last three taps count as padding.
    const int64_t pixels = wide.size + outputs - 1;
    const auto below = [&](int64_t end) {
      const int64_t count = end > left + (pixels - 1) * wide.dilation
                                ? pixels
                                : (end <= left ? 0 : ceil_div(end - left, wide.dilation));
      return (uint64_t{1} << count) - 1;
    };
    const kernels::RowTile tile{rows.data(),
                                high.size,
                                wide.dilation * work.input.stride,
                                wide.size,
                                below(geometry_.input[Geometry::width]) & ~below(0),
                                outputs,
                                geometry_.input_channels,
                                to,
                                input_stride_};
    const bool is_safe = filters_.packed(work)[weight_bytes()] != std::byte{0} &&
                         target_.kernels.row_winograd.input(tile);
    for (int64_t i = 0; !is_safe && i < RowTiling::points * tiling_.stretches; ++i) {
      const int64_t stretch = i / RowTiling::points;
      const int64_t pixel = stretch % tiling_.threes * 3 + i % RowTiling::points;
      const std::byte* from = rows[stretch / tiling_.threes];
      std::byte* const place =
          to + i % RowTiling::points * input_stride_ + stretch * tiling_.stretch_bytes;
      std::memset(place, 0, tile.channels * 4);
      if (from != nullptr && (tile.inside >> pixel & 1) != 0)
        std::memcpy(place, from + pixel * tile.pixel_stride, tile.channels * 4);
    }
    return {output_row * width + x, outputs, !is_safe};
  }

  /// For the outputs of a tile, from a channel on.
  [[nodiscard]] kernels::Finish finish_of(const Work& work, const Tile& tile,
                                          int64_t channel) const {
    kernels::Finish finish = epilogue_.finish(work, tile.pixel, channel);
    finish.bias = filters_.start(work).bias + channel * 4;
    finish.residual_stride *= tiling_.wide.dilation;
    return finish;
  }

  void compute_block(const Work& work, int64_t first, int64_t count) const {
    const int64_t dilation = tiling_.wide.dilation;
    std::array<Tile, RowTiling::most_tiles> room;
    const std::span tiles = std::span(room).first(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = (first + i) % tiling_.across;
      tiles[i] = stage(work, (first + i) / tiling_.across,
                       place + place / dilation * dilation * (RowTiling::outputs - 1),
                       work.scratch + inputs_ + i * tile_bytes());
    }
    const std::span panels =
        std::span(panels_).subspan(work.first_part, work.last_part - work.first_part);
    const int64_t direct = std::ranges::count(tiles, true, &Tile::is_direct);
    if (direct > 0) compute_directly(work, tiles, panels);
    if (direct == count) return;
    multiply(work, count, panels);
    const int64_t channel = panels.front().first_channel;
    for (int64_t i = 0; i < count; ++i) {
      if (tiles[i].is_direct) continue;
      target_.kernels.row_winograd.output(
          {work.scratch + outputs_ + i * odd_lines(tiling_.output_bytes) + channel * 4,
           output_stride_, 1, tiles[i].outputs,
           panels.back().first_channel + panels.back().channels - channel, 0,
           work.output.at(tiles[i].pixel) + channel * 4, dilation * work.output.stride,
           finish_of(work, tiles[i], channel)});
    }
  }

  void multiply(const Work& work, int64_t tiles, std::span<const Panel> panels) const {
    const int64_t depth = tiling_.stretches * geometry_.input_channels;
    for (int64_t point = 0; point < RowTiling::points; ++point) {
      for (const Panel& panel : panels) {
        const int64_t offset = point * tiling_.point_bytes + offset_of(panel);
        const int64_t next = offset + depth * panel.row_bytes;
        panel.kernel(filters_.kernels())(
            {.input = work.scratch + inputs_ + point * input_stride_,
             .row_stride = tile_bytes(),
             .rows = tiles,
             .taps = taps_.data(),
             .tap_count = std::ssize(taps_),
             .depth = depth / std::ssize(taps_),
             .panel = filters_.packed(work) + offset,
             .upcoming = filters_.packed(work) + next,
             .upcoming_bytes = std::min(next - offset, weight_bytes() - next),
             .channels = panel.row_bytes / 4,
             .output = work.scratch + outputs_ + point * output_stride_ + panel.first_channel * 4,
             .output_stride = odd_lines(tiling_.output_bytes),
             .finish = {.bias = no_bias.data()}});
      }
    }
  }

  /// An ordinary GEMM for each tile whose pixels were copied.
  void compute_directly(const Work& work, std::span<const Tile> tiles,
                        std::span<const Panel> panels) const {
    std::pmr::monotonic_buffer_resource memory(work.scratch + reader_memory_,
                                               filters_.reader_bytes());
    Filters::Reader source = filters_.source(&memory);
    for (const Panel& panel : panels) {
      source.pack(panel.first_channel, panel, work.scratch + direct_panel_);
      for (const Tile& tile : tiles) {
        if (!tile.is_direct) continue;
        panel.kernel(filters_.kernels())(
            {.input = work.scratch + inputs_ + (&tile - tiles.data()) * tile_bytes(),
             .row_stride = input_stride_,
             .rows = tile.outputs,
             .taps = direct_taps_.data(),
             .tap_count = geometry_.taps(),
             .depth = geometry_.input_channels,
             .panel = work.scratch + direct_panel_,
             .channels = panel.channels,
             .output = work.output.at(tile.pixel) + panel.first_channel * 4,
             .output_stride = tiling_.wide.dilation * work.output.stride,
             .finish = finish_of(work, tile, panel.first_channel)});
      }
    }
  }

  Filters filters_;
  RowTiling tiling_;
  std::vector<Panel> panels_;
  std::vector<kernels::Index> taps_;
  /// From a copied tile's pixel to each pixel of its window.
  std::vector<kernels::Index> direct_taps_;
  /// Offsets in the scratch, and the bytes from one point to the next there.
  int64_t inputs_ = 0;
  int64_t outputs_ = 0;
  int64_t direct_panel_ = 0;
  int64_t reader_memory_ = 0;
  int64_t input_stride_ = 0;
  int64_t output_stride_ = 0;
};

}  // namespace

std::unique_ptr<Layer> make_row_winograd_layer(const Request& request, const OpenGeometry& open,
                                               const Coverage& earlier) {
  const CpuTarget& target = request.target;
  const Geometry geometry = open.typical();
  const auto& [deep, high, wide] = geometry.window;
  if (!is_float(request.node.inputs[0].dtype()) ||
      short_float_kernels(target, geometry.input_channels) != nullptr || deep != WindowAxis{} ||
      geometry.output[Geometry::depth] != 1 || high.size > RowTiling::most_rows || wide.size < 3 ||
      wide.size > kernels::longest_row_window || wide.stride != 1 ||
      geometry.output_channels < target.kernels.lanes)
    return nullptr;
  const RowTiling tiling(geometry, target);
  const int64_t direct =
      product_cycles(target, geometry.output_pixels(), ceil_div(geometry.output_pixels(), 200),
                     geometry.taps() * geometry.input_channels * tiling.output_bytes);
  // It has to gain a tenth to be worth its larger weights and errors.
  return tiling.cycles / 9 * 10 < direct
             ? std::make_unique<RowWinogradLayer>(request, open, tiling, earlier)
             : nullptr;
}

}  // namespace fuselet::cpu
