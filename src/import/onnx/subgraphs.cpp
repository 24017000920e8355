#include "import/onnx/subgraphs.h"

#include <algorithm>
#include <set>

#include "base/budget.h"
#include "import/onnx/tensor.h"

namespace fuselet::onnx {
namespace {

using NameSet = std::set<std::string_view>;

NameSet free_names(const GraphMessage& graph) {
  NameSet names;
  for (const ValueMessage& output : graph.outputs) names.insert(output.name);
  for (const NodeMessage& node : graph.nodes) {
    const Names inner = captures(node);
    names.insert(inner.begin(), inner.end());
    names.insert(node.inputs.begin(), node.inputs.end());
  }
  names.erase("");
  for (const ValueMessage& input : graph.inputs) names.erase(input.name);
  for (const TensorMessage& tensor : graph.initializers) names.erase(name_of(tensor));
  for (const NodeMessage& node : graph.nodes) {
    for (const std::string_view output : node.outputs) names.erase(output);
  }
  return names;
}

struct Binding {
  const FunctionMessage& function;
  const NodeMessage& call;
  int64_t& copied;
  NameSet omitted{};
  /// The attributes that the function declares, or that its body has referred to.
  NameSet known{};

  /// Counting nodes is not enough, since one may have names and lists of any length.
  void count_copy(size_t bytes) const {
    constexpr int64_t bytes_per_node = 256;
    copied += static_cast<int64_t>(bytes);
    require_nodes(copied / bytes_per_node);
  }

  [[nodiscard]] const AttributeMessage* argument(std::string_view name) const {
    for (const auto* attributes : {&call.attributes, &function.defaults}) {
      const auto found = std::ranges::find(*attributes, name, &AttributeMessage::name);
      if (found != attributes->end()) return &*found;
    }
    return nullptr;
  }

  [[nodiscard]] GraphMessage apply(GraphMessage graph) {
    for (NodeMessage& node : graph.nodes) {
      std::ranges::replace_if(
          node.inputs, [&](std::string_view name) { return omitted.contains(name); }, "");
      std::vector<AttributeMessage> bound;
      for (AttributeMessage& attribute : node.attributes) {
        if (attribute.graph)
          attribute.graph = std::make_shared<GraphMessage>(apply(*attribute.graph));
        if (attribute.reference.empty()) {
          bound.push_back(std::move(attribute));
        } else if (const AttributeMessage* given = argument(attribute.reference)) {
          known.insert(given->name);
          count_copy(given->bytes);
          require(!given->graph || free_names(*given->graph).empty(),
                  "the graph that is passed as {} must not read outer tensors", given->name);
          bound.emplace_back(*given).name = attribute.name;
        }
      }
      node.attributes = std::move(bound);
    }
    return graph;
  }
};

}  // namespace

Names captures(const NodeMessage& node) {
  NameSet names;
  for (const AttributeMessage& attribute : node.attributes) {
    if (attribute.graph) names.merge(free_names(*attribute.graph));
  }
  return {names.begin(), names.end()};
}

GraphMessage instantiate(const FunctionMessage& function, const NodeMessage& call,
                         int64_t& copied) {
  const std::vector<ValueMessage>& formals = function.body.inputs;
  require(
      call.inputs.size() <= formals.size() && call.outputs.size() <= function.body.outputs.size(),
      "it has {} inputs and {} outputs, but its function has {} and {}", call.inputs.size(),
      call.outputs.size(), formals.size(), function.body.outputs.size());
  Binding binding{function, call, copied};
  binding.count_copy(function.bytes);
  for (size_t i = 0; i < formals.size(); ++i) {
    if (i >= call.inputs.size() || call.inputs[i].empty()) binding.omitted.insert(formals[i].name);
  }
  binding.known.insert(function.attributes.begin(), function.attributes.end());
  for (const AttributeMessage& attribute : function.defaults) binding.known.insert(attribute.name);
  GraphMessage body = binding.apply(function.body);
  for (const AttributeMessage& attribute : call.attributes) {
    require(binding.known.contains(attribute.name) || attribute.is_annotation(),
            "its function has no attribute {}", attribute.name);
  }
  std::erase_if(body.inputs,
                [&](const ValueMessage& input) { return binding.omitted.contains(input.name); });
  body.outputs.resize(call.outputs.size());
  return body;
}

}  // namespace fuselet::onnx
