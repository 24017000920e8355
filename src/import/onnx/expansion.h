// What a rule sees of a control-flow node, for which it writes statements and functions itself.
#pragma once

#include "base/function_ref.h"
#include "graph/module.h"
#include "import/onnx/node.h"

namespace fuselet::onnx {

using LocalIds = std::vector<LocalId>;

struct Expansion {
  /// Only its attributes can be read, since nothing is known of its inputs yet.
  const Node& node;
  /// The rule appends its statements here.
  Function& function;
  /// The rule appends the functions that those statements call here.
  std::vector<Function>& functions;
  std::string label;
  LocalIds inputs;
  LocalIds outputs;
  /// What the node's subgraphs read from outside.
  LocalIds captured;
  /// Makes a function of a subgraph. It takes the subgraph's inputs, and then `captured`.
  FunctionRef<size_t(const GraphMessage&)> import;
};

}  // namespace fuselet::onnx
