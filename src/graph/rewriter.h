// Builds a new graph from a finished one, node by node.
#pragma once

#include "base/function_ref.h"
#include "graph/graph.h"

namespace fuselet {

class Rewriter {
 public:
  explicit Rewriter(const Graph& old);

  [[nodiscard]] Graph& graph() const { return *graph_; }

  /// What an old value has become.
  Value operator()(Value old);
  Values operator()(const Values& old);

  /// Makes `replacement` what `old` has become. Their element types and shapes must agree.
  void replace(Value old, Value replacement);

  /// Credits the nodes that are added next to `node`'s origin too.
  void absorb(const Node& node) const;

  /// Calls `rule` with each old node in order. It returns the replacements of the node's outputs,
  /// or none to have the node copied. A null replacement is one that the rule will make later.
  void for_each_node(FunctionRef<Values(const Node&)> rule);

  GraphPtr finish();

 private:
  const Graph& old_;
  GraphPtr graph_ = std::make_unique<Graph>(old_.family());
  Values replacements_;
};

/// A whole rewrite by one rule.
GraphPtr rewrite(const Graph& old, FunctionRef<Values(Rewriter&, const Node&)> rule);

}  // namespace fuselet
