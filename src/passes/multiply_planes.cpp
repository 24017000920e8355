#include <algorithm>

#include "graph/rewriter.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

/// Fewer pixels than this would leave the vectors of a plane half empty.
constexpr int64_t fewest_pixels = 64;

/// The element-wise nodes and the convolution, from the last to the first, whose result `node`
/// turns back into planes. Empty unless the convolution is pointwise, and reads planes too.
std::vector<const Node*> nodes_between_planes(const Node& node) {
  if (node.op.as<StridedCopy>() == nullptr) return {};
  std::vector<const Node*> nodes;
  Value value = node.inputs[0];
  const auto is_scalar = [](Value input) { return input.constant() && input.size() == 1; };
  for (; value.sole_user() != nullptr && value.producer() != nullptr;
       value = nodes.back()->inputs[0]) {
    const Node& earlier = *nodes.emplace_back(value.producer());
    if (earlier.op.as<Elementwise>() == nullptr) break;
    if (!std::all_of(earlier.inputs.begin() + 1, earlier.inputs.end(), is_scalar)) return {};
  }
  const auto* conv = nodes.empty() ? nullptr : nodes.back()->op.as<Conv>();
  if (conv == nullptr || std::ranges::count(conv->window, WindowAxis{}) < std::ssize(conv->window))
    return {};
  const Value x = nodes.back()->inputs[0];
  const Extent pixels = product(x.shape(), 1, x.rank() - 1);
  const auto* first = made_by<StridedCopy>(x);
  const bool fits = x.dtype() == DataType::float32 && nodes.back()->inputs[1].constant() &&
                    pixels.typical() >= fewest_pixels && first != nullptr &&
                    x.sole_user() != nullptr && same(x.producer()->inputs[0].size(), x.size()) &&
                    first->transposes(x.extent(0), x.extent(-1), pixels) &&
                    node.op.as<StridedCopy>()->transposes(x.extent(0), pixels, value.extent(-1));
  return fits ? nodes : std::vector<const Node*>();
}

Values multiply(Rewriter& now, const Node& node) {
  const std::vector<const Node*> nodes = nodes_between_planes(node);
  if (nodes.empty()) return {};
  const Node& conv = *nodes.back();
  const Node& copy = *conv.inputs[0].producer();
  const int64_t groups = conv.op.as<Conv>()->groups;
  const Extent depth = conv.inputs[1].extent(-1);
  const Value x = conv.inputs[0];
  for (const Node* covered : nodes) now.absorb(*covered);
  now.absorb(copy);
  const Value planes = reshape(now(copy.inputs[0]),
                               {x.extent(0), groups, depth, product(x.shape(), 1, x.rank() - 1)});
  Value y = matmul(reshape(now(conv.inputs[1]), {1, groups, -1, depth}), planes);
  if (conv.inputs[2]) y = y + reshape(now(conv.inputs[2]), {1, groups, -1, 1});
  for (auto later = nodes.rbegin() + 1; later != nodes.rend(); ++later) {
    Values inputs{y};
    for (const Value scalar : std::span((*later)->inputs).subspan(1))
      inputs.push_back(reshape(now(scalar), {}));
    y = emit((*later)->op, std::move(inputs));
  }
  return {reshape(y, node.outputs[0].shape())};
}

}  // namespace

GraphPtr multiply_planes(GraphPtr graph) {
  const auto ends = [](const Node& node) { return !nodes_between_planes(node).empty(); };
  if (std::ranges::none_of(graph->nodes(), ends)) return graph;
  return merge_elementwise(rewrite(*graph, &multiply));
}

}  // namespace fuselet
