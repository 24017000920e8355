// What a rule sees of a node that becomes other statements than one lowering.
#pragma once

#include "base/function_ref.h"
#include "graph/module.h"
#include "import/onnx/node.h"

namespace fuselet::onnx {

using SymbolIds = std::vector<SymbolId>;

struct Expansion {
  /// For its attributes: nothing is known of its inputs yet.
  const Node& node;
  /// Takes the statements.
  Function& function;
  /// Takes the functions that they call.
  std::vector<Function>& functions;
  std::string label;
  SymbolIds inputs;
  SymbolIds outputs;
  /// What the node's subgraphs read from outside.
  SymbolIds captured;
  /// Makes a function of a subgraph. It takes the subgraph's inputs, and then `captured`.
  FunctionRef<size_t(const GraphMessage&)> import;
};

}  // namespace fuselet::onnx
