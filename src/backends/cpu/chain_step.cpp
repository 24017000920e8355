#include "backends/cpu/chain_step.h"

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
  return layer.geometry.output_channels * layer.output_size;
}
bool has_window(const Layer& layer) { return !layer.geometry.is_pointwise(); }

/// Whether a band of the layer's output is a band of its input.
bool works_in_bands(const Layer& layer) {
  const Geometry& shape = layer.geometry;
  return layer.is_local &&
         (shape.is_pointwise() ||
          (shape.window[Geometry::depth] == WindowAxis{} && shape.output[Geometry::height] > 1));
}

/// The smallest range that holds `range` and that the layer can compute.
Range widened(const Layer& layer, Range range) {
  if (layer.row_granule == 0 || range.first >= range.last) return range;
  const int64_t plane =
      layer.geometry.output[Geometry::height] * layer.geometry.output[Geometry::width];
  const int64_t step = layer.row_granule * layer.geometry.output[Geometry::width];
  return {range.first - range.first % plane % step,
          range.last - range.last % plane + std::min(round_up(range.last % plane, step), plane)};
}

/// The input that a range of the output reads, in whole rows.
Range input_of(const Layer& layer, Range range) {
  const Geometry& shape = layer.geometry;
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

class ChainStep final : public Step {
 public:
  explicit ChainStep(Layers layers) : layers_(std::move(layers)) {
    const Layer& last = *layers_.back();
    pixels_ = last.geometry.output_pixels();
    // Bands are whole rows of the last layer that has any.
    for (const auto& layer : layers_) {
      cycles_ += layer->cycles;
      if (has_window(*layer))
        granule_ =
            std::max<int64_t>(layer->row_granule, 1) * layer->geometry.output[Geometry::width];
    }
    int64_t bytes = 0;
    for (size_t i = 0; i + 1 < layers_.size(); ++i)
      bytes += pixel_bytes(*layers_[i]) * layers_[i]->geometry.output_pixels();
    band_ = round_up(std::max<int64_t>(pixels_ / ceil_div(bytes, last.target.cache_bytes / 4), 48),
                     granule_);
  }

  Scratch prepare(WeightCache& weights) override {
    // The layers take turns in one region of the scratch.
    ScratchLayout scratch;
    for (const auto& layer : layers_) {
      ScratchLayout own;
      layer->prepare(weights, own);
      scratch.size = std::max(scratch.size, own.size);
    }
    Ints most(layers_.size());
    for (int64_t first = 0; first < pixels_; first += granule_) {
      const Ranges ranges = ranges_for({first, std::min(first + band_, pixels_)});
      for (size_t i = 0; i < layers_.size(); ++i)
        most[i] = std::max(most[i], ranges[i].last - ranges[i].first);
    }
    for (size_t i = 0; i + 1 < layers_.size(); ++i)
      buffers_.push_back(scratch.add(most[i] * pixel_bytes(*layers_[i])));
    return {scratch.size};
  }

  void run(const StepContext& context) const override {
    const int64_t granules = ceil_div(pixels_, granule_);
    const int64_t threads = context.pool.size();
    const int64_t pieces = std::min({piece_count(context, cycles_), granules,
                                     threads * std::max<int64_t>(granules / (24 * threads), 1)});
    context.pool.run(pieces, [&](int64_t piece, int thread) {
      Ranges held;

      const int64_t last = piece_start(piece + 1, pieces, pixels_, granule_);
      for (int64_t first = piece_start(piece, pieces, pixels_, granule_); first < last;
           first += band_) {
        run_band(context, {first, std::min(first + band_, last)}, held, context.scratch(thread));
      }
    });
  }

 private:
  using Ranges = std::array<Range, longest_chain>;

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

  void run_band(const StepContext& context, Range band, Ranges& held, std::byte* scratch) const {
    const Ranges needed = ranges_for(band);
    Image input{context.inputs[0].data, context.inputs[0].pitch * layers_[0]->input_size};
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = *layers_[i];
      Range fresh = band;
      Image output{context.outputs[0].data, context.outputs[0].pitch * layer.output_size};
      if (i + 1 < layers_.size()) {
        fresh = needed[i];
        output = {scratch + buffers_[i], pixel_bytes(layer), fresh.first};
        // What the last band left of this one's rows moves to the front of the buffer.
        if (held[i].first <= fresh.first && fresh.first < held[i].last) {
          const int64_t kept = std::min(held[i].last, fresh.last) - fresh.first;
          std::memmove(output.data, output.data + (fresh.first - held[i].first) * output.stride,
                       kept * output.stride);
          fresh.first += kept;
        }
        held[i] = needed[i];
      }
      if (fresh.first < fresh.last)
        layer.compute(
            {fresh.first, fresh.last, 0, layer.parts, input, output, context.inputs, scratch});
      input = output;
    }
  }

  Layers layers_;
  int64_t pixels_ = 0;
  int64_t granule_ = 24;
  /// Pixels of the last layer at a time.
  int64_t band_ = 0;
  int64_t cycles_ = 0;
  /// The offset in the scratch of each layer's output.
  Ints buffers_;
};

}  // namespace

bool may_grow(const Layers& layers) {
  return layers.size() < longest_chain && works_in_bands(*layers.back());
}

bool may_join(const Layers& layers, const Layer& next) {
  // A tensor that fits the cache anyway is still better kept from the other cores, as long as
  // threads would divide all these layers by pixels, and would have few rows in common.
  const bool large = pixel_bytes(*layers.back()) * layers.back()->geometry.output_pixels() >
                     next.target.cache_bytes / 3;
  const auto by_channels = [](const auto& layer) { return layer->divides_by_channels(); };
  if (!large && (next.divides_by_channels() || std::ranges::any_of(layers, by_channels) ||
                 (has_window(next) && next.geometry.input[Geometry::height] <
                                          16 * next.geometry.window[Geometry::height].size))) {
    return false;
  }
  // Every band reads all the weights. Those of Winograd are read for each block of tiles anyway.
  const auto resident_bytes = [](const Layer& layer) {
    return layer.row_granule > 0 ? 0 : layer.weight_bytes;
  };
  int64_t weight_bytes = resident_bytes(next);
  int windows = has_window(next) ? 1 : 0;
  for (const auto& layer : layers) {
    weight_bytes += resident_bytes(*layer);
    windows += has_window(*layer) ? 1 : 0;
  }
  return works_in_bands(next) && windows <= most_windows &&
         weight_bytes <= next.target.cache_bytes / 3;
}

std::unique_ptr<Step> make_chain_step(Layers layers) {
  return std::make_unique<ChainStep>(std::move(layers));
}

}  // namespace fuselet::cpu
