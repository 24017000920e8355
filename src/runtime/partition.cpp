#include "runtime/partition.h"

#include <algorithm>

#include "graph/verifier.h"
#include "ops/product.h"
#include "ops/resize.h"
#include "ops/view.h"
#include "passes/passes.h"
#include "runtime/stages.h"

namespace fuselet {
namespace {

GraphPtr apply_passes(GraphPtr graph, const PlanOptions& options) {
  const auto refused = [&](const Node& node) {
    return std::holds_alternative<Refusal>(options.backends[0]->match(node, {}));
  };
  graph = lower_quantization(find_atan2(std::move(graph)));
  if (options.optimize) {
    graph = find_normalizations(std::move(graph));
    graph = decompose(std::move(graph), [&](const Node& node) {
      return node.op.as<Transpose>() == nullptr && node.op.as<Slice>() == nullptr && refused(node);
    });
    graph = convolve_by_fourier(fold_padding(std::move(graph)), [&](const Node& node) {
      return options.backends[0]->prefers_fourier(node);
    });
    for (const auto pass : {sink_layouts, fold_affine, merge_elementwise}) {
      graph = pass(std::move(graph));
#ifndef NDEBUG
      verify(*graph);
#endif
    }
  }
  return decompose(std::move(graph), refused);
}

Partition::Part assign(const Node& node, const std::vector<bool>& taken,
                       const PlanOptions& options) {
  if (node.op.as<Reshape>() != nullptr) {
    return {{.nodes = {&node}, .inputs = {{node.inputs[0]}}, .outputs = {{node.outputs[0]}}}};
  }
  std::string reason;
  for (const auto& backend : options.backends) {
    Offer offer = backend->match(node, taken);
    if (auto* match = std::get_if<Match>(&offer)) {
      PlanStep description = describe(*match);
      description.backend = backend->name();
      description.reason = reason;
      return {std::move(*match), {std::move(description)}};
    }
    if (reason.empty()) reason = std::get<Refusal>(offer).reason;
    require(!options.strict, "the {} backend cannot run it, and strict forbids a fallback: {}",
            backend->name(), reason);
  }
  fail("no backend can run it: {}", reason);
}

}  // namespace

PlanStep describe(const Match& match) {
  PlanStep description{.kernel = match.kernel};
  Origin origin;
  for (const Node* node : match.nodes) {
    extend(origin, node->origin);
    if (!is_product(*node)) continue;
    const Value weights = node->inputs[1];
    const int64_t depth = node->op.as<Conv>() != nullptr ? weights.size() / weights.extent(0)
                                                         : node->inputs[0].extent(-1);
    description.multiply_adds =
        checked_add(description.multiply_adds, checked_mul(node->outputs[0].size(), depth));
    // Packed weights are no port of their step.
    if (std::ranges::count(match.inputs, weights, &Port::value) == 0 && weights.constant())
      description.bytes += weights.type().bytes();
  }
  for (const std::string* label : origin) description.nodes.push_back(*label);
  for (const Port& port : match.inputs) description.bytes += port.value.type().bytes();
  for (const Port& port : match.outputs) description.bytes += port.value.type().bytes();
  return description;
}

Partition partition(GraphPtr graph, const PlanOptions& options, WeightCache& weights) {
  Partition result{.graph = apply_passes(std::move(graph), options)};
  std::vector<bool> taken(result.graph->nodes().size());
  // The host's steps must not absorb what a device takes.
  const Backend& first = *options.backends[0];
  for (const Node& node : result.graph->nodes()) {
    taken[node.index] = first.has_own_memory() && node.op.as<Reshape>() == nullptr &&
                        std::holds_alternative<Match>(first.match(node, {}));
    if (taken[node.index]) result.parts.push_back({.match = {.nodes = {&node}}, .on_device = true});
  }
  // Products and resizes choose first, so that they can cover the nodes that feed them too.
  std::vector<const Node*> order;
  for (const Node& node : result.graph->nodes()) order.push_back(&node);
  std::ranges::stable_partition(order, [](const Node* node) {
    return is_product(*node) || node->op.as<Resize>() != nullptr;
  });
  for (const Node* next : order) {
    const Node& node = *next;
    if (taken[node.index]) continue;
    try {
      result.parts.push_back(assign(node, taken, options));
    } catch (const Error& error) {
      fail("{}: {}", node.origin.empty() ? node.op->name() : *node.origin.back(), error.what());
    }
    for (const Node* covered : result.parts.back().match.nodes) taken[covered->index] = true;
  }
  std::ranges::sort(result.parts, {},
                    [](const Partition::Part& part) { return part.match.nodes.back()->index; });
  if (first.has_own_memory() && !options.only_checks) form_stages(result, first, weights);
  return result;
}

}  // namespace fuselet
