#include "runtime/partition.h"

#include <algorithm>
#include <array>

#include "graph/rewriter.h"
#include "graph/verifier.h"
#include "ops/layers/product.h"
#include "ops/layers/resize.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/cache.h"
#include "ops/sequence/scan.h"
#include "ops/sequence/usual_cells.h"
#include "passes/passes.h"
#include "runtime/scan_step.h"
#include "runtime/stages.h"

namespace fuselet {
namespace {

/// A device runs the body of a loop `in_one_kernel` only from primitive operators.
GraphPtr apply_passes(GraphPtr graph, const PlanOptions& options, bool in_one_kernel = false) {
  const auto refused = [&](const Node& node) {
    return (in_one_kernel && node.op->is_composite()) || options.first().refusal(node);
  };
  graph = lower_quantization(find_atan2(std::move(graph)));
  if (options.optimize) {
    graph = find_normalizations(append_in_caches(std::move(graph)));
    for (const auto pass : {find_rotations, find_attention, find_block_weights})
      graph = pass(std::move(graph));
    graph = hoist_row_slices(merge_duplicates(std::move(graph)));
    graph = decompose(std::move(graph), [&](const Node& node) {
      return node.op.as<Transpose>() == nullptr && node.op.as<Slice>() == nullptr && refused(node);
    });
    graph = convolve_by_fourier(
        trim_windows(fold_padding(std::move(graph))),
        [&](const Node& node) { return options.first().prefers_fourier(node); });
    graph = split_wide_products(std::move(graph), refused);
    graph = split_reductions(sink_layouts(std::move(graph)), refused);
    for (const auto pass : {fold_affine, merge_elementwise, multiply_planes}) {
      graph = pass(std::move(graph));
#ifndef NDEBUG
      verify(*graph);
#endif
    }
  }
  return decompose(std::move(graph), refused);
}

/// Gives each loop that the device can then run as one kernel its body after the passes.
GraphPtr prepare_loops(GraphPtr graph, const PlanOptions& options) {
  const auto is_loop = [](const Node& node) { return node.op.as<Scan>() != nullptr; };
  if (!options.device || std::ranges::none_of(graph->nodes(), is_loop)) return graph;
  return rewrite(*graph, [&](Rewriter& now, const Node& node) {
    if (!is_loop(node)) return Values{};
    Scan op = *node.op.as<Scan>();
    op.body.graph = apply_passes(
        rewrite(*op.body.graph, [](Rewriter&, const Node&) { return Values{}; }), options, true);
    return options.device->refusal({op, node.inputs, node.outputs})
               ? Values{}
               : now.graph().add(op, now(node.inputs));
  });
}

Partition::Part assign(const Node& node, const std::vector<bool>& taken, const PlanOptions& options,
                       WeightCache& weights) {
  if (node.op.as<Scan>() != nullptr) return plan_scan(node, options, weights);
  if (node.op.as<Reshape>() != nullptr) {
    return {{.nodes = {&node}, .inputs = {{node.inputs[0]}}, .outputs = {{node.outputs[0]}}}};
  }
  std::string reason;
  const auto pass_over = [&](const Backend& backend, const Refusal& refusal) {
    if (reason.empty()) reason = refusal.reason;
    require(!options.strict, "the {} backend cannot run it, and strict forbids a fallback: {}",
            backend.name(), reason);
  };
  if (options.device) pass_over(*options.device, options.device->refusal(node).value_or(Refusal{}));
  for (const auto& backend : options.backends) {
    Offer offer = backend->match(node, taken);
    if (auto* match = std::get_if<Match>(&offer)) {
      Description description = describe(*match);
      description.step.backend = backend->name();
      description.step.reason = reason;
      return {std::move(*match), {std::move(description)}};
    }
    pass_over(*backend, std::get<Refusal>(offer));
  }
  fail("no backend can run it: {}", reason);
}

}  // namespace

Description describe(const Match& match) {
  Description description{{.kernel = match.kernel}};
  Origin origin;
  for (const Node* node : match.nodes) {
    extend(origin, node->origin);
    if (node->op.as<Lstm>() != nullptr || node->op.as<Gru>() != nullptr) {
      description.multiply_adds += node->inputs[0].size() * node->inputs[1].extent(1);
      description.bytes += node->inputs[1].type().bytes();
    }
    if (const auto* op = node->op.as<Scan>()) {
      Match body;
      for (const Node& inner : op->body.graph->nodes()) body.nodes.push_back(&inner);
      description.multiply_adds +=
          node->inputs[op->states].extent(0) * describe(body).multiply_adds;
    }
    if (node->op.as<Attention>() != nullptr) {
      const AttentionInputs in = AttentionInputs::of(node->inputs);
      description.multiply_adds +=
          (in.queries.size() + node->outputs[0].size()) * in.keys.extent(2);
    }
    if (const auto* op = node->op.as<BlockMatMul>()) {
      description.multiply_adds += node->outputs[0].size() * op->weights.depth;
      description.bytes +=
          node->inputs[1].size() * op->weights.bits / 8 + node->inputs[2].type().bytes();
    }
    if (!is_product(*node)) continue;
    const Value weights = node->inputs[1];
    const Extent depth = node->op.as<Conv>() != nullptr ? weights.size() / weights.extent(0)
                                                        : node->inputs[0].extent(-1);
    description.multiply_adds += node->outputs[0].size() * depth;
    // Packed weights are no port of their step.
    if (std::ranges::count(match.inputs, weights, &Port::value) == 0 && weights.constant())
      description.bytes += weights.type().bytes() / (match.halves_weights ? 2 : 1);
  }
  for (const std::string* label : origin) description.step.nodes.push_back(*label);
  for (const Port& port : match.inputs) description.bytes += port.value.type().bytes();
  for (const Port& port : match.outputs) description.bytes += port.value.type().bytes();
  return description;
}

Partition partition(GraphPtr graph, const PlanOptions& options, WeightCache& weights) {
  Partition result{.graph = prepare_loops(apply_passes(std::move(graph), options), options)};
  std::vector<bool> taken(result.graph->nodes().size());
  // The host's steps must not absorb what a device takes.
  for (const Node& node : result.graph->nodes()) {
    taken[node.index] =
        options.device && node.op.as<Reshape>() == nullptr && !options.device->refusal(node);
    if (taken[node.index]) result.parts.push_back({.match = {.nodes = {&node}}, .on_device = true});
  }
  // These choose first, so that they can cover the nodes that feed them too.
  std::vector<const Node*> order;
  for (const Node& node : result.graph->nodes()) order.push_back(&node);
  std::ranges::stable_partition(order, [](const Node* node) {
    constexpr std::array leaders{AppendTokens::name, Attention::name, BlockMatMul::name,
                                 Resize::name, Rotary::name};
    return is_product(*node) || std::ranges::count(leaders, node->op->name()) > 0;
  });
  for (const Node* next : order) {
    const Node& node = *next;
    if (taken[node.index]) continue;
    may_stop_planning();
    result.graph->blame(node.origin);
    try {
      result.parts.push_back(assign(node, taken, options, weights));
    } catch (const Error& error) {
      fail("{}: {}", node.origin.empty() ? node.op->name() : *node.origin.back(), error.what());
    }
    for (const Node* covered : result.parts.back().match.nodes) taken[covered->index] = true;
  }
  std::ranges::sort(result.parts, {},
                    [](const Partition::Part& part) { return part.match.nodes.back()->index; });
  if (options.device && !options.only_checks) form_stages(result, *options.device, weights);
  return result;
}

}  // namespace fuselet
