#include "backends/cpu/fusion/chain_step.h"

#include <cstring>

#include "backends/cpu/parallel.h"

namespace fuselet::cpu {
namespace {

constexpr size_t longest_chain = 8;
/// Each window adds rows that two threads must both compute.
constexpr int most_windows = 3;

/// Of pixels.
struct Range {
  int64_t first = 0;
  int64_t last = 0;
};

int64_t pixel_bytes(const Layer& layer) {
  return layer.geometry().output_channels * layer.output_size();
}
bool has_window(const Layer& layer) { return !layer.geometry().is_pointwise(); }

/// Whether a band of the layer's output is a band of its input.
bool works_in_bands(const Layer& layer) {
  const Geometry& shape = layer.geometry();
  return layer.traits().is_local && layer.late_filters() == nullptr &&
         (shape.is_pointwise() ||
          (shape.window[Geometry::depth] == WindowAxis{} && shape.output[Geometry::height] > 1));
}

/// The smallest range that holds `range` and that the layer can compute.
Range widened(const Layer& layer, Range range) {
  if (layer.traits().row_granule == 0 || range.first >= range.last) return range;
  const int64_t plane =
      layer.geometry().output[Geometry::height] * layer.geometry().output[Geometry::width];
  const int64_t step = layer.traits().row_granule * layer.geometry().output[Geometry::width];
  return {range.first - range.first % plane % step,
          range.last - range.last % plane + std::min(round_up(range.last % plane, step), plane)};
}

/// The input that a range of the output reads, in whole rows.
Range input_of(const Layer& layer, Range range) {
  const Geometry& shape = layer.geometry();
  if (shape.is_pointwise()) return range;
  const WindowAxis& high = shape.window[Geometry::height];
  const auto edge = [&](int64_t pixel, int64_t tap, int64_t beyond) {
    const Geometry::Row row = shape.row(pixel / shape.output[Geometry::width]);
    return shape.input_pixel(
        row.image, row.z,
        std::clamp<int64_t>(high.source(row.y, tap) + beyond, 0, shape.input[Geometry::height]));
  };
  return {edge(range.first, 0, 0), edge(range.last - 1, high.size - 1, 1)};
}

/// No fewer pixels than `input_of` gives for any `pixels` outputs in whole rows.
int64_t most_input_pixels(const Layer& layer, int64_t pixels) {
  const Geometry& shape = layer.geometry();
  if (shape.is_pointwise()) return pixels;
  const WindowAxis& high = shape.window[Geometry::height];
  const int64_t height = shape.output[Geometry::height];
  const int64_t rows = ceil_div(pixels, shape.output[Geometry::width]);
  int64_t read = (rows - 1) * high.stride + high.span();
  if (shape.output_pixels() > height * shape.output[Geometry::width]) {
    // A band that runs on into the next image also holds the last rows of this one.
    const int64_t spare =
        std::max<int64_t>(shape.input[Geometry::height] - height * high.stride, 0);
    read += high.pad_before + (rows / height + 1) * spare;
  }
  const int64_t width = shape.input[Geometry::width];
  return std::min(read, shape.input_pixels() / width) * width;
}

class ChainStep final : public OpenStep<ChainStep> {
 public:
  explicit ChainStep(Layers layers) : layers_(std::move(layers)) {}

  void pack(WeightCache& weights) override {
    for (const auto& layer : layers_) layer->pack(weights);
  }

  Scratch bind(const Binding& binding) override {
    // The layers take turns in one region of the scratch.
    ScratchLayout scratch;
    for (const auto& layer : layers_) {
      ScratchLayout own;
      layer->bind(binding, own);
      scratch.size = std::max(scratch.size, own.size);
    }
    divide_into_bands();
    int64_t pixels = band_;
    for (size_t i = layers_.size(); i-- > 0;) {
      const Layer& layer = *layers_[i];
      const int64_t widening = std::max<int64_t>(2 * layer.traits().row_granule - 2, 0);
      pixels = std::min(pixels + widening * layer.geometry().output[Geometry::width],
                        layer.geometry().output_pixels());
      if (i + 1 < layers_.size()) buffers_[i] = scratch.add(pixels * pixel_bytes(layer));
      pixels = most_input_pixels(layer, pixels);
    }
    return {scratch.size};
  }

  void run(const StepContext& context) const override {
    const int64_t granules = ceil_div(pixels_, granule_);
    const int64_t threads = context.pool.size();
    const int64_t per_thread = std::max(granules / (24 * threads), slowdown(context.pool));
    const int64_t tasks = std::min({task_count(context, cycles_), granules, threads * per_thread});
    context.pool.run(tasks, [&](int64_t task, int thread) {
      const int64_t last = task_start(task + 1, tasks, pixels_, granule_);
      for (const Strip& strip : strips_) {
        Ranges held;
        for (int64_t first = task_start(task, tasks, pixels_, granule_); first < last;
             first += band_) {
          run_band(context, strip, {first, std::min(first + band_, last)}, held,
                   context.scratch(thread));
        }
      }
    });
  }

 private:
  using Ranges = std::array<Range, longest_chain>;

  /// Some columns of a layer's output, or all of them if `width` is 0.
  struct Columns {
    int64_t width = 0;
    Range range{};

    /// Calls `body(first, last)` for the spans of these pixels within whole rows.
    template <class Body>
    void for_spans(Range rows, const Body& body) const {
      if (width == 0 && rows.first < rows.last) body(rows.first, rows.last);
      for (; width > 0 && range.first < range.last && rows.first < rows.last; rows.first += width)
        body(rows.first + range.first, rows.first + range.last);
    }

    [[nodiscard]] Upcoming memory(const Image& image, Range rows) const {
      if (width == 0)
        return {image.at(rows.first), (rows.last - rows.first) * image.stride, 0,
                rows.first < rows.last ? 1 : 0};
      return {image.at(rows.first + range.first), (range.last - range.first) * image.stride,
              width * image.stride, (rows.last - rows.first) / width};
    }
  };
  using Strip = std::array<Columns, longest_chain>;

  static Columns columns_read(const Layer& layer, const Columns& output) {
    if (output.width == 0 || !has_window(layer)) return output;
    const WindowAxis& wide = layer.geometry().window[Geometry::width];
    const int64_t width = layer.geometry().input[Geometry::width];
    return {width,
            {std::clamp<int64_t>(wide.source(output.range.first, 0), 0, width),
             std::clamp<int64_t>(wide.source(output.range.last - 1, wide.size - 1) + 1, 0, width)}};
  }

  void divide_into_bands() {
    cycles_ = width_ = 0;
    granule_ = 24;
    strips_.assign(1, {});
    const Layer& last = *layers_.back();
    pixels_ = last.geometry().output_pixels();
    // Bands are whole rows of the last layer that has any.
    for (const auto& layer : layers_) {
      cycles_ += layer->schedule().cycles;
      if (!has_window(*layer)) continue;
      width_ = layer->geometry().output[Geometry::width];
      granule_ = std::max<int64_t>(layer->traits().row_granule, 1) * width_;
    }
    int64_t bytes = 0;
    for (size_t i = 0; i + 1 < layers_.size(); ++i)
      bytes += pixel_bytes(*layers_[i]) * layers_[i]->geometry().output_pixels();
    band_ = pixels_ / ceil_div(bytes, last.target().cache_bytes / 4);
    divide_into_strips();
    for (const auto& layer : layers_) {
      // The rows that two bands share are moved, and prepared again, so they must be few beside it.
      const WindowAxis& high = layer->geometry().window[Geometry::height];
      band_ = std::max(band_, 4 * (high.span() - high.stride) / high.stride * width_);
      if (layer->matrix_rows() == 0 || width_ > 0) continue;
      // Each band packs the second operand again, unless it holds whole matrices.
      band_ = std::max<int64_t>(band_, 96);
      if (layer->matrix_rows() <= 2 * band_ && pixels_ >= 8 * layer->matrix_rows())
        granule_ = layer->matrix_rows();
    }
    band_ = round_up(std::max<int64_t>(band_, 48), granule_);
  }

  /// Where not even one row fits the cache, the bands run down one strip of the image after
  /// another.
  void divide_into_strips() {
    constexpr int64_t narrowest = 96;
    const auto takes_whole_rows = [](const auto& layer) { return layer->traits().row_granule > 0; };
    if (band_ >= width_ || width_ < 2 * narrowest || std::ranges::any_of(layers_, takes_whole_rows))
      return;
    const int64_t count = width_ / std::max(band_ / 3, narrowest);
    band_ *= count;
    strips_.resize(count);
    for (int64_t index = 0; index < count; ++index) {
      Columns columns{
          width_, {task_start(index, count, width_, 8), task_start(index + 1, count, width_, 8)}};
      for (size_t i = layers_.size(); i-- > 0;) {
        strips_[index][i] = columns;
        columns = columns_read(*layers_[i], columns);
      }
    }
  }

  /// What each layer's output must hold for a band of the last one's.
  [[nodiscard]] Ranges ranges_for(Range band) const {
    Ranges ranges;
    for (size_t i = layers_.size(); i-- > 0;) {
      // The last layer takes the rows of tiles that start within the band, which may reach beyond
      // it.
      ranges[i] = widened(*layers_[i], band);
      band = ranges[i].first < ranges[i].last ? input_of(*layers_[i], ranges[i]) : Range{};
    }
    return ranges;
  }

  /// What the next band writes and reads, where that is not in the cache. `held` is the first
  /// layer's output for this one.
  [[nodiscard]] std::array<Upcoming, 1 + most_planes> upcoming_after(Range band, Range held,
                                                                     const Strip& strip,
                                                                     const Image& input,
                                                                     const Image& output) const {
    std::array<Upcoming, 1 + most_planes> upcoming{};
    if (band.last == pixels_) return upcoming;
    const Layer& first = *layers_[0];
    const Range next{band.last, std::min(band.last + band_, pixels_)};
    if (pixels_ * output.stride > first.target().cache_bytes &&
        !layers_.back()->traits().writes_planes)
      upcoming.back() = strip[layers_.size() - 1].memory(output, next);
    const Range needed = ranges_for(next)[0];
    if (!first.input_outgrows_cache() || held.first >= held.last || held.last >= needed.last)
      return upcoming;
    const Range rows{input_of(first, held).last, input_of(first, needed).last};
    const Columns columns = columns_read(first, strip[0]);
    if (first.plane_pixels() == 0) upcoming[0] = columns.memory(input, rows);
    for (int64_t plane = 0;
         first.plane_pixels() > 0 && plane < std::min(first.geometry().input_channels, most_planes);
         ++plane)
      upcoming[plane] = columns.memory(first.plane_of(input, rows.first, plane), rows);
    return upcoming;
  }

  void run_band(const StepContext& context, const Strip& strip, Range band, Ranges& held,
                std::byte* scratch) const {
    const Ranges needed = ranges_for(band);
    Image input{context.inputs[0].data, context.inputs[0].pitch * layers_[0]->input_size()};
    const Image result{context.outputs[0].data,
                       context.outputs[0].pitch * layers_.back()->output_size()};
    auto upcoming = upcoming_after(band, needed[0], strip, input, result);
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = *layers_[i];
      Range fresh = band;
      Image output = result;
      if (i + 1 < layers_.size()) {
        fresh = needed[i];
        output = {scratch + buffers_[i], pixel_bytes(layer), fresh.first};
        // What the last band left of this one's rows moves to the front of the buffer.
        if (held[i].first <= fresh.first && fresh.first < held[i].last) {
          const int64_t kept = std::min(held[i].last, fresh.last) - fresh.first;
          const int64_t shift = (fresh.first - held[i].first) * output.stride;
          strip[i].for_spans({fresh.first, fresh.first + kept}, [&](int64_t first, int64_t last) {
            std::memmove(output.at(first), output.at(first) + shift,
                         (last - first) * output.stride);
          });
          fresh.first += kept;
        }
        held[i] = needed[i];
      }
      strip[i].for_spans(fresh, [&](int64_t first, int64_t last) {
        layer.compute({first, last, 0, layer.schedule().parts, input, output, context.inputs,
                       scratch, i == 0 && layer.input_outgrows_cache(), upcoming});
      });
      input = output;
    }
  }

  Layers layers_;
  int64_t pixels_ = 0;
  int64_t granule_ = 24;
  /// Of the last layer that has rows, or 0.
  int64_t width_ = 0;
  std::vector<Strip> strips_{1};
  /// Pixels of the last layer at a time.
  int64_t band_ = 0;
  int64_t cycles_ = 0;
  /// The offset in the scratch of each layer's output.
  std::array<int64_t, longest_chain> buffers_{};
};

}  // namespace

bool may_grow(const Layers& layers) {
  const Layer& last = *layers.back();
  return layers.size() < longest_chain && works_in_bands(last) && !last.traits().writes_planes;
}

bool may_join(const Layers& layers, const Layer& next) {
  // A tensor that fits the cache anyway is still better kept from the other cores, as long as
  // threads would divide all these layers by pixels, and would have few rows in common.
  const bool large = pixel_bytes(*layers.back()) * layers.back()->geometry().output_pixels() >
                     next.target().cache_bytes / 3;
  const auto by_channels = [](const auto& layer) { return layer->divides_by_channels(); };
  if (!large && (next.divides_by_channels() || std::ranges::any_of(layers, by_channels) ||
                 (has_window(next) && next.geometry().input[Geometry::height] <
                                          16 * next.geometry().window[Geometry::height].size))) {
    return false;
  }
  // Every band reads all the weights. Those of Winograd are read for each block of tiles anyway,
  // and a product of two tensors packs them as it goes.
  const auto resident_bytes = [](const Layer& layer) {
    return layer.traits().row_granule > 0 || layer.matrix_rows() > 0 ? 0 : layer.weight_bytes();
  };
  int64_t weight_bytes = resident_bytes(next);
  int windows = has_window(next) ? 1 : 0;
  for (const auto& layer : layers) {
    weight_bytes += resident_bytes(*layer);
    windows += has_window(*layer) ? 1 : 0;
  }
  return works_in_bands(next) && windows <= most_windows &&
         weight_bytes <= next.target().cache_bytes / 3;
}

std::unique_ptr<Step> make_chain_step(Layers layers) {
  return std::make_unique<ChainStep>(std::move(layers));
}

}  // namespace fuselet::cpu
