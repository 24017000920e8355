#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

/// Where the last group of neighbouring axes starts among those of a reduction. 0 for any other
/// node.
size_t last_group(const Node& node) {
  const auto* op = node.op.as<Reduce>();
  if (op == nullptr) return 0;
  size_t first = op->axes.size() - 1;
  while (first > 0 &&
         same(product(node.inputs[0].shape(), op->axes[first - 1] + 1, op->axes[first]), 1))
    --first;
  return first;
}

}  // namespace

GraphPtr split_reductions(GraphPtr graph, FunctionRef<bool(const Node&)> wanted) {
  const auto picked = [&](const Node& node) { return last_group(node) > 0 && wanted(node); };
  while (std::ranges::any_of(graph->nodes(), picked)) {
    graph = rewrite(*graph, [&](Rewriter& now, const Node& node) {
      if (!picked(node)) return Values{};
      const auto& [kind, axes] = *node.op.as<Reduce>();
      const auto middle = axes.begin() + static_cast<ptrdiff_t>(last_group(node));
      const Value inner = emit(Reduce{kind, {middle, axes.end()}}, {now(node.inputs[0])});
      return Values{emit(Reduce{kind, {axes.begin(), middle}}, {inner})};
    });
  }
  return graph;
}

}  // namespace fuselet
