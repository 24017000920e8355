#include "backends/cpu/fusion/chain_step.h"
#include "backends/cpu/packing/filters.h"
#include "backends/cpu/parallel.h"

namespace fuselet::cpu {
namespace {

class LayerStep final : public OpenStep<LayerStep> {
 public:
  explicit LayerStep(OwnedLayer layer) : layer_(std::move(layer)) {}

  void pack(WeightCache& weights) override { layer_->pack(weights); }
  [[nodiscard]] int64_t packs_anywhere() const override { return layer_->weight_bytes(); }

  Scratch bind(const Binding& binding) override {
    ScratchLayout scratch;
    layer_->bind(binding, scratch);
    return {scratch.size, scratch.shared};
  }

  void run(const StepContext& context) const override {
    const Layer& layer = *layer_;
    const Geometry& geometry = layer.geometry();
    const int64_t pixels = geometry.output_pixels();
    const int64_t input_pitch =
        layer.traits().takes_pitch ? context.inputs[0].pitch : geometry.input_channels;
    const int64_t output_pitch =
        layer.traits().takes_pitch ? context.outputs[0].pitch : geometry.output_channels;

    if (const Filters* late = layer.late_filters()) late->pack_now(context);
    int64_t tasks = task_count(context, layer.schedule().cycles);
    const int64_t granules = ceil_div(pixels, layer.schedule().granule);
    const bool by_channels = layer.divides_by_channels();
    if (by_channels && layer.traits().repeats_work_per_part)
      tasks = std::min(tasks, context.pool.size() * slowdown(context.pool));
    const int64_t across = std::min(layer.schedule().parts,
                                    by_channels ? tasks : std::max<int64_t>(tasks / granules, 1));
    const int64_t down =
        std::min(granules, across >= context.pool.size() * slowdown(context.pool) && by_channels
                               ? 1
                               : ceil_div(tasks, across));
    context.pool.run(down * across, [&](int64_t task, int thread) {
      layer.compute({.first = task_start(task / across, down, pixels, layer.schedule().granule),
                     .last = task_start(task / across + 1, down, pixels, layer.schedule().granule),
                     .first_part = task_start(task % across, across, layer.schedule().parts),
                     .last_part = task_start(task % across + 1, across, layer.schedule().parts),
                     .input = {context.inputs[0].data, input_pitch * layer.input_size()},
                     .output = {context.outputs[0].data, output_pitch * layer.output_size()},
                     .operands = context.inputs,
                     .scratch = context.scratch(thread),
                     .input_is_far = layer.input_outgrows_cache(),
                     .shared_scratch = context.shared_scratch,
                     .is_odd_turn = context.is_odd_turn});
    });
  }

 private:
  OwnedLayer layer_;
};

/// Adds the layer that reads the chain's output to `layers` and `coverage`, if it is worth it.
bool grow(const Request& request, Layers& layers, Coverage& coverage) {
  const Value x = layers.back()->epilogue().output();
  const Node* user = x.sole_user();
  if (user == nullptr || is_taken(request, *user) || !may_grow(layers) || user->inputs[0] != x ||
      std::ranges::count(user->inputs, x) > 1 || reads_nothing(*user)) {
    return false;
  }
  const Request next{*user, request.taken, request.target};
  std::unique_ptr<Layer> to_planes =
      layers.back()->plane_pixels() == 0 ? make_planes_layer(next, coverage, true) : nullptr;
  LayerOffer offer = to_planes ? std::move(to_planes) : make_layer(next, coverage);
  auto* layer = std::get_if<std::unique_ptr<Layer>>(&offer);
  if (layer == nullptr || !may_join(layers, **layer)) return false;
  coverage = (*layer)->take_coverage();
  layers.emplace_back(std::move(*layer));
  return true;
}

/// Starts a chain with the copy that makes the node's input, if the node can join that.
bool start_with_planes(const Request& request, Layers& layers, Coverage& coverage) {
  const Node* copy = request.node.inputs[0].producer();
  if (copy == nullptr || copy->inputs.empty() || is_taken(request, *copy)) return false;
  auto layer = make_planes_layer({*copy, request.taken, request.target},
                                 {.inputs = {{copy->inputs[0]}}}, false);
  if (!layer) return false;
  coverage = layer->take_coverage();
  layers.emplace_back(std::move(layer));
  return grow(request, layers, coverage);
}

}  // namespace

Offer match_layers(const Request& request) {
  Coverage coverage;
  Layers layers;
  if (!start_with_planes(request, layers, coverage)) {
    LayerOffer offer = make_layer(request, {.inputs = {{request.node.inputs[0]}}});
    if (auto* refusal = std::get_if<Refusal>(&offer)) return std::move(*refusal);
    layers.clear();
    layers.emplace_back(std::get<std::unique_ptr<Layer>>(std::move(offer)));
    coverage = layers[0]->take_coverage();
  }
  while (grow(request, layers, coverage)) {
  }

  Match match{.nodes = std::move(coverage.nodes), .inputs = std::move(coverage.inputs)};
  std::vector<std::string> names;
  for (const auto& layer : layers)
    names.push_back(layer->traits().name + layer->epilogue().description());
  match.kernel = (layers.size() > 1 ? "in bands: " : "") + join(names, " | ");
  const Layer& last = *layers.back();
  match.inputs[0].takes_pitch = layers[0]->traits().takes_pitch;
  match.inputs[0].in_place = layers.size() == 1 && last.traits().overwrites_input;
  match.halves_weights = last.traits().halves_weights;
  match.outputs = {{last.epilogue().output(), last.traits().takes_pitch}};
  if (const auto port = last.epilogue().overwritable_port())
    match.inputs[*port].in_place = last.traits().overwrites_residual;
  match.step = layers.size() > 1 ? make_chain_step(std::move(layers))
                                 : std::make_unique<LayerStep>(std::move(layers[0]));
  return match;
}

}  // namespace fuselet::cpu
