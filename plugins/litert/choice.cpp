#include "litert/choice.h"

#include <algorithm>

namespace fuselet::plugin::litert {

Choice::Choice(Context& context, const Settings& settings) : context_(context) {
  Ints* plan = nullptr;
  check(context.execution_plan(&context, &plan), "list its nodes");
  plan_.assign(elements(plan).begin(), elements(plan).end());
  for (const int node : plan_) {
    operators_.push_back(operator_at(context, node));
    refusals_.push_back(fault_of(context, operators_.back()));
  }
  while (refuse_more()) {
  }
  find_weight_nodes();
  log_choice(settings, refusals_,
             [&](std::size_t node) { return label_of(context, operators_[node]); });
}

bool Choice::refuse_more() {
  Part part;
  std::vector<Operator> taken;
  for (std::size_t node = 0; node < plan_.size(); ++node) {
    if (!refusals_[node].empty()) continue;
    part.push_back(node);
    taken.push_back(operators_[node]);
  }
  const auto write = [&] { return write_model(context_, Subgraph(context_, taken, {})); };
  return !part.empty() && note_refusals(part, write, refusals_);
}

void Choice::find_weight_nodes() {
  // Were all nodes one partition, its outputs would be those of the subgraph.
  Partition* whole = nullptr;
  int count = 0;
  check(context_.preview_partitions(&context_, make_ints(plan_).get(), &whole, &count),
        "list its outputs");
  std::set<int> needed_by_host;
  for (const Partition& partition : std::span(whole, count))
    needed_by_host.insert(elements(partition.outputs).begin(), elements(partition.outputs).end());
  for (std::size_t node = 0; node < plan_.size(); ++node) {
    const std::span inputs = elements(operators_[node].node.inputs);
    if (!refusals_[node].empty()) needed_by_host.insert(inputs.begin(), inputs.end());
  }
  for (std::size_t node = 0; node < plan_.size(); ++node) {
    const Operator& op = operators_[node];
    const std::span inputs = elements(op.node.inputs);
    const std::span outputs = elements(op.node.outputs);
    const bool decodes =
        op.code == schema::Builtin::DEQUANTIZE || op.code == schema::Builtin::DENSIFY;
    if (decodes && refusals_[node].empty() && inputs.size() == 1 && outputs.size() == 1 &&
        inputs[0] >= 0 && !needed_by_host.contains(outputs[0]) &&
        (is_constant(context_.tensors[inputs[0]]) || weight_nodes_.contains(inputs[0])))
      weight_nodes_[outputs[0]] = node;
  }
}

Indices Choice::taken() const {
  Indices nodes;
  for (std::size_t node = 0; node < plan_.size(); ++node) {
    if (refusals_[node].empty()) nodes.push_back(plan_[node]);
  }
  return nodes;
}

Subgraph Choice::subgraph(const Partition& partition) const {
  const std::set<int> own(elements(partition.nodes).begin(), elements(partition.nodes).end());
  std::vector<bool> is_needed(plan_.size());
  std::vector<Operator> operators;
  for (std::size_t node = plan_.size(); node-- > 0;) {
    if (!is_needed[node] && !own.contains(plan_[node])) continue;
    operators.push_back(operators_[node]);
    for (const int input : elements(operators_[node].node.inputs)) {
      if (weight_nodes_.contains(input)) is_needed[weight_nodes_.at(input)] = true;
    }
  }
  std::ranges::reverse(operators);
  Indices outputs;
  for (const int output : elements(partition.outputs)) {
    if (!weight_nodes_.contains(output)) outputs.push_back(output);
  }
  return {context_, std::move(operators), std::move(outputs)};
}

}  // namespace fuselet::plugin::litert
