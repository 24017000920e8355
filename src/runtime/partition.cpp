#include "runtime/partition.h"

#include <algorithm>

#include "graph/verifier.h"
#include "ops/view.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

GraphPtr apply_passes(GraphPtr graph, const PlanOptions& options) {
  const auto refused = [&](const Node& node) {
    return std::holds_alternative<Refusal>(options.backends[0]->match(node, {}));
  };
  graph = lower_quantization(std::move(graph));
  if (options.optimize) {
    graph = decompose(std::move(graph), [&](const Node& node) {
      return node.op.as<Transpose>() == nullptr && node.op.as<Slice>() == nullptr && refused(node);
    });
    for (const auto pass : {fold_padding, sink_layouts, fold_affine, merge_elementwise}) {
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
    return {{.nodes = {&node}, .inputs = {{node.inputs[0]}}, .outputs = {{node.outputs[0]}}}, {}};
  }
  std::string reason;
  for (const auto& backend : options.backends) {
    Offer offer = backend->match(node, taken);
    if (auto* match = std::get_if<Match>(&offer)) {
      PlanStep description{{}, std::string(backend->name()), match->kernel, reason};
      Origin origin;
      for (const Node* covered : match->nodes) extend(origin, covered->origin);
      for (const std::string* label : origin) description.nodes.push_back(*label);
      return {std::move(*match), std::move(description)};
    }
    if (reason.empty()) reason = std::get<Refusal>(offer).reason;
    require(!options.strict, "the {} backend cannot run it, and strict forbids a fallback: {}",
            backend->name(), reason);
  }
  fail("no backend can run it: {}", reason);
}

}  // namespace

Partition partition(GraphPtr graph, const PlanOptions& options) {
  Partition result{.graph = apply_passes(std::move(graph), options)};
  std::vector<bool> taken(result.graph->nodes().size());
  for (const Node& node : result.graph->nodes()) {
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
  return result;
}

}  // namespace fuselet
