#include "backends/cpu/layer.h"
#include "backends/cpu/parallel.h"

namespace fuselet::cpu {
namespace {

class LayerStep final : public Step {
 public:
  explicit LayerStep(std::unique_ptr<Layer> layer) : layer_(std::move(layer)) {}

  Scratch prepare(WeightCache& weights) override {
    ScratchLayout scratch;
    layer_->prepare(weights, scratch);
    return {scratch.size};
  }

  void run(const StepContext& context) const override {
    const Layer& layer = *layer_;
    const Geometry& geometry = layer.geometry;
    const int64_t pixels = geometry.output_pixels();
    const int64_t input_pitch =
        layer.takes_pitch ? context.inputs[0].pitch : geometry.input_channels;
    const int64_t output_pitch =
        layer.takes_pitch ? context.outputs[0].pitch : geometry.output_channels;

    // Each piece of channels reads all the input, and each piece of pixels all the weights.
    const int64_t pieces = piece_count(context, layer.cycles);
    const int64_t granules = ceil_div(pixels, layer.granule);
    const bool by_channels =
        layer.weight_bytes > geometry.input_pixels() * geometry.input_channels * layer.input_size;
    const int64_t across =
        std::min(layer.parts, by_channels ? pieces : std::max<int64_t>(pieces / granules, 1));
    const int64_t down = std::min(
        granules, across >= context.pool.size() && by_channels ? 1 : ceil_div(pieces, across));
    context.pool.run(down * across, [&](int64_t piece, int thread) {
      layer.compute({.first = piece_start(piece / across, down, pixels, layer.granule),
                     .last = piece_start(piece / across + 1, down, pixels, layer.granule),
                     .first_part = piece_start(piece % across, across, layer.parts),
                     .last_part = piece_start(piece % across + 1, across, layer.parts),
                     .input = {context.inputs[0].data, input_pitch * layer.input_size},
                     .output = {context.outputs[0].data, output_pitch * layer.output_size},
                     .operands = context.inputs,
                     .scratch = context.scratch(thread)});
    });
  }

 private:
  std::unique_ptr<Layer> layer_;
};

}  // namespace

Offer match_layers(const Request& request) {
  Match match{.inputs = {{request.node.inputs[0]}}};
  LayerOffer offer = make_layer(request, match);
  if (auto* refusal = std::get_if<Refusal>(&offer)) return std::move(*refusal);
  auto& layer = std::get<std::unique_ptr<Layer>>(offer);
  match.kernel = layer->name + layer->tail.description();
  match.inputs[0].takes_pitch = layer->takes_pitch;
  match.outputs = {{layer->tail.output(), layer->takes_pitch}};
  if (const auto port = layer->tail.overwritable_port())
    match.inputs[*port].in_place = layer->overwrites_residual;
  match.step = std::make_unique<LayerStep>(std::move(layer));
  return match;
}

}  // namespace fuselet::cpu
