#include <algorithm>

#include "graph/rewriter.h"
#include "passes/passes.h"

namespace fuselet {

GraphPtr decompose(GraphPtr graph, FunctionRef<bool(const Node&)> wanted) {
  const auto picked = [&](const Node& node) { return node.op->is_composite() && wanted(node); };
  while (std::ranges::any_of(graph->nodes(), picked)) {
    graph = rewrite(*graph, [&](Rewriter& now, const Node& node) {
      return picked(node) ? node.op->decompose(now(node.inputs)) : Values{};
    });
  }
  return graph;
}

}  // namespace fuselet
