#include <algorithm>

#include "graph/rewriter.h"
#include "ops/signal/fourier_conv.h"
#include "passes/passes.h"

namespace fuselet {

GraphPtr convolve_by_fourier(GraphPtr graph, FunctionRef<bool(const Node&)> wanted) {
  if (std::ranges::none_of(graph->nodes(), wanted)) return graph;
  return rewrite(*graph, [&](Rewriter& now, const Node& node) {
    return wanted(node) ? Values{fourier_conv(*node.op.as<Conv>(), now(node.inputs))} : Values{};
  });
}

}  // namespace fuselet
