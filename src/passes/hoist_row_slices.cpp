#include <algorithm>

#include "graph/rewriter.h"
#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

constexpr int deepest_hoist = 8;

bool multiplies_rows(const Node& node) {
  return (node.op.as<MatMul>() != nullptr && node.inputs[1].rank() == 2 &&
          node.inputs[1] != node.inputs[0]) ||
         node.op.as<BlockMatMul>() != nullptr;
}

/// The operands of `value` from whose rows alone its rows follow. None if anything else needs it.
Values row_operands(Value value, int depth) {
  const Node* node = value.producer();
  if (node == nullptr || value.sole_user() == nullptr || depth == deepest_hoist) return {};
  if (multiplies_rows(*node) || node->op.as<Standardize>() != nullptr ||
      node->op.as<RmsNormalize>() != nullptr) {
    return {node->inputs[0]};
  }
  Values operands;
  if (node->op.as<Elementwise>() == nullptr) return operands;
  std::ranges::copy_if(node->inputs, std::back_inserter(operands),
                       [](Value input) { return input.rank() >= 2 && input.extent(-2) != 1; });
  return operands;
}

bool reaches_product(Value value, int depth) {
  const Values operands = row_operands(value, depth);
  return !operands.empty() &&
         (multiplies_rows(*value.producer()) || std::ranges::any_of(operands, [&](Value operand) {
            return reaches_product(operand, depth + 1);
          }));
}

Value row_of(Rewriter& now, Value value, Extent row, int depth) {
  const Values operands = row_operands(value, depth);
  if (operands.empty()) return slice(now(value), -2, row, 1);
  Values inputs;
  for (const Value input : value.producer()->inputs) {
    const bool has_rows = std::ranges::count(operands, input) > 0;
    inputs.push_back(has_rows ? row_of(now, input, row, depth + 1) : now(input));
  }
  now.graph().origin = value.producer()->origin;
  return emit(value.producer()->op, std::move(inputs));
}

bool takes_a_row_of_a_product(const Node& node) {
  const auto* op = node.op.as<Slice>();
  return op != nullptr && op->axis == node.inputs[0].rank() - 2 && same(op->count, 1) &&
         reaches_product(node.inputs[0], 0);
}

}  // namespace

GraphPtr hoist_row_slices(GraphPtr graph) {
  if (std::ranges::none_of(graph->nodes(), takes_a_row_of_a_product)) return graph;
  return rewrite(*graph, [](Rewriter& now, const Node& node) {
    if (!takes_a_row_of_a_product(node)) return Values{};
    return Values{row_of(now, node.inputs[0], node.op.as<Slice>()->start, 0)};
  });
}

}  // namespace fuselet
