#include <algorithm>
#include <unordered_map>

#include "graph/rewriter.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "passes/passes.h"
#include "passes/tabulate.h"

namespace fuselet {
namespace {

// These bound the registers and the operands that a backend needs for one program.
constexpr size_t most_nodes_in_a_group = 48;
constexpr size_t most_inputs_of_a_group = 7;

bool is_elementwise(const Node* node) {
  return node != nullptr && node->op.as<Elementwise>() != nullptr;
}

/// Element-wise nodes whose results, but for the last one's, nothing else reads.
struct Group {
  /// Last first.
  std::vector<const Node*> nodes;
  const Node* anchor = nullptr;
  Values inputs;
};

bool is_immediate(Value value) { return value.constant() && value.size() == 1; }

/// What a group reads once `node` has joined it.
Values inputs_with(Values inputs, const Node& node) {
  std::erase(inputs, node.outputs[0]);
  for (const Value input : node.inputs) {
    if (!is_immediate(input) && std::ranges::count(inputs, input) == 0) inputs.push_back(input);
  }
  return inputs;
}

/// For each element-wise node, the latest product or reduction whose epilogue it could be. A group
/// has one anchor at most, so that each keeps its own activation. An epilogue ends at a quantised
/// value, where the tensor is smallest.
std::vector<const Node*> find_anchors(const Graph& graph) {
  std::vector<const Node*> anchors(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    const Node*& anchor = anchors[node.index];
    if (is_product(node) || node.op.as<BlockMatMul>() != nullptr || node.op.as<Pool>() != nullptr ||
        node.op.as<Reduce>() != nullptr) {
      anchor = &node;
    }
    if (!is_elementwise(&node)) continue;
    for (const Value input : node.inputs) {
      const bool widens = size_of(input.dtype()) <= 2 && is_float(node.outputs[0].dtype());
      if (input.producer() == nullptr || input.is_output() || widens ||
          input.shape() != node.outputs[0].shape() ||
          !std::ranges::all_of(input.users(), is_elementwise)) {
        continue;
      }
      const Node* reached = anchors[input.producer()->index];
      if (reached != nullptr && (anchor == nullptr || reached->index > anchor->index))
        anchor = reached;
    }
  }
  return anchors;
}

/// The groups, each at the index of its last node.
std::vector<Group> find_groups(const Graph& graph) {
  const std::vector<const Node*> anchors = find_anchors(graph);
  std::vector<Group> groups(graph.nodes().size());
  std::vector<Group*> group_of(groups.size());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (!is_elementwise(&*node)) continue;
    const Value y = node->outputs[0];
    const Node* anchor = anchors[node->index];
    Group* group = y.is_output() ? nullptr : group_of[y.users()[0]->index];
    const bool joins =
        group != nullptr && group->nodes.size() < most_nodes_in_a_group &&
        inputs_with(group->inputs, *node).size() <= most_inputs_of_a_group &&
        same(group->nodes[0]->outputs[0].size(), y.size()) &&
        (anchor == nullptr || group->anchor == nullptr || anchor == group->anchor) &&
        std::ranges::all_of(
            y.users(), [&](const Node* user) { return group_of[user->index] == group; });
    if (!joins) group = &groups[node->index];
    group->nodes.push_back(&*node);
    group->inputs = inputs_with(std::move(group->inputs), *node);
    if (anchor != nullptr) group->anchor = anchor;
    group_of[node->index] = group;
  }
  return groups;
}

Value merge(Rewriter& now, const Group& group) {
  ScalarProgram program;
  Values inputs;
  std::unordered_map<size_t, int> positions;
  const auto position_of = [&](Value old) {
    if (const auto found = positions.find(old.index()); found != positions.end())
      return found->second;
    Instruction leaf{.type = old.dtype()};
    if (is_immediate(old)) {
      leaf.op = ScalarOp::constant;
      if (is_float(old.dtype())) {
        leaf.real = old.real();
      } else {
        leaf.integer = old.integer();
      }
    } else {
      leaf.integer = std::ssize(inputs);
      inputs.push_back(now(old));
    }
    return positions[old.index()] = program.add(leaf);
  };
  int result = 0;
  now.graph().origin.clear();
  for (auto member = group.nodes.rbegin(); member != group.nodes.rend(); ++member) {
    const Node& node = **member;
    std::vector<int> args;
    args.reserve(node.inputs.size());
    for (const Value input : node.inputs) args.push_back(position_of(input));
    result = positions[node.outputs[0].index()] =
        program.add(node.op.as<Elementwise>()->program, args);
    extend(now.graph().origin, node.origin);
  }
  const Value merged = now.graph().add(Elementwise{tabulate(program.ending_at(result))}, inputs)[0];
  return reshape(merged, group.nodes[0]->outputs[0].shape());
}

}  // namespace

GraphPtr merge_elementwise(GraphPtr graph) {
  const std::vector<Group> groups = find_groups(*graph);
  return rewrite(*graph, [&](Rewriter& now, const Node& node) {
    if (!is_elementwise(&node)) return Values{};
    const Group& group = groups[node.index];
    return Values{group.nodes.empty() ? Value{} : merge(now, group)};
  });
}

}  // namespace fuselet
