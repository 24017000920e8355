#include <algorithm>

#include "graph/rewriter.h"
#include "ops/layers/product.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

/// The `Pad` that a convolution reads, directly or through a transposition.
const Node* padding_before(const Node& node) {
  if (node.op.as<Conv>() == nullptr) return nullptr;
  Value x = node.inputs[0];
  if (made_by<Transpose>(x) != nullptr) x = x.producer()->inputs[0];
  const auto is_open = [](const WindowAxis& along) {
    return along.open_padding != SamePadding::none;
  };
  if (made_by<Pad>(x) == nullptr || !x.producer()->op->is_fixed() ||
      std::ranges::any_of(node.op.as<Conv>()->window, is_open)) {
    return nullptr;
  }
  const Value fill = x.producer()->inputs[1];
  const Value zero = node.inputs[3];
  const bool fills_zero =
      fill.constant() && (zero ? zero.constant() && zero.real() == fill.real() : fill.real() == 0);
  return fills_zero ? x.producer() : nullptr;
}

Values absorb_padding(Rewriter& now, const Node& node) {
  const Node* padding = padding_before(node);
  if (padding == nullptr) return {};
  const auto* transposition = made_by<Transpose>(node.inputs[0]);
  const Ints order =
      transposition != nullptr ? transposition->order : all_axes(node.inputs[0].rank());
  const Ints before = permuted(padding->op.as<Pad>()->before, order);
  const Ints after = permuted(padding->op.as<Pad>()->after, order);
  if (before.front() + after.front() + before.back() + after.back() > 0) return {};

  Conv op = *node.op.as<Conv>();
  for (size_t axis = 0; axis < op.window.size(); ++axis) {
    op.window[axis].pad_before += before[axis + 1];
    op.window[axis].pad_after += after[axis + 1];
  }
  now.absorb(*padding);
  Values inputs = now(node.inputs);
  inputs[0] = transpose(now(padding->inputs[0]), order);
  return {emit(std::move(op), std::move(inputs))};
}

}  // namespace

GraphPtr fold_padding(GraphPtr graph) {
  if (std::ranges::none_of(graph->nodes(), padding_before)) return graph;
  return rewrite(*graph, &absorb_padding);
}

}  // namespace fuselet
