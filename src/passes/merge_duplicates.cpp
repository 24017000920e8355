#include <algorithm>
#include <unordered_map>

#include "graph/rewriter.h"
#include "ops/sequence/attention.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

bool are_equal(Value a, Value b) {
  return a == b ||
         (a && b && a.constant() && b.constant() &&
          a.constant()->identity() == b.constant()->identity() && same(a.type(), b.type()));
}

}  // namespace

GraphPtr merge_duplicates(GraphPtr graph) {
  const auto attends = [](const Node& node) { return node.op.as<Attention>() != nullptr; };
  if (std::ranges::none_of(graph->nodes(), attends)) return graph;
  std::unordered_map<uint64_t, const Node*> made;
  return rewrite(*graph, [&](Rewriter& now, const Node& node) {
    // What must not fold may have a body that no digest covers, or give other results each time.
    if (!node.op->folds()) return Values{};
    Values inputs = now(node.inputs);
    Digest digest;
    node.op->digest(digest);
    for (const Value input : inputs)
      digest.add(!input ? 0 : input.constant() ? input.constant()->identity() : input.index() + 1);
    const Node*& earlier = made[digest.value()];
    if (earlier != nullptr && std::ranges::equal(earlier->inputs, inputs, are_equal) &&
        same(earlier->op->extents(), node.op->extents())) {
      return earlier->outputs;
    }
    Values outputs = now.graph().add(node.op, std::move(inputs));
    const Node* added = outputs[0].producer();
    if (added != nullptr && added->op->name() == node.op->name()) earlier = added;
    return outputs;
  });
}

}  // namespace fuselet
