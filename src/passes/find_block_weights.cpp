#include "ops/layers/product.h"
#include "ops/movement/gather.h"
#include "ops/quantization/blocks.h"
#include "passes/passes.h"
#include "passes/spelling.h"

namespace fuselet {
namespace {

/// A product with a constant, or a gather from one, that may be dequantised when it is read.
bool may_have_blocks(const Node& node) {
  const auto* gather = node.op.as<Gather>();
  const bool takes_rows =
      gather != nullptr && gather->axis == 0 && gather->negative == NegativeIndex::counts_from_end;
  if (!takes_rows && node.op.as<MatMul>() == nullptr) return false;
  const Value matrix = node.inputs[takes_rows ? 0 : 1];
  return matrix.constant() && matrix.constant()->evaluation() != nullptr &&
         matrix.dtype() == DataType::float32;
}

}  // namespace

GraphPtr find_block_weights(GraphPtr graph) {
  if (std::ranges::none_of(graph->nodes(), may_have_blocks)) return graph;
  return rewrite(*graph, [](Rewriter& now, const Node& node) {
    if (!may_have_blocks(node)) return Values{};
    const Values inputs = now(node.inputs);
    if (const auto* product = node.op.as<MatMul>()) {
      const auto weights = BlockMatrix::behind(inputs[1], !product->transposed_weights);
      return weights ? Values{weights->multiply(inputs[0], inputs[2], Rounding::never)} : Values{};
    }
    const auto table = BlockMatrix::behind(inputs[0]);
    return table ? Values{table->gather(inputs[1])} : Values{};
  });
}

}  // namespace fuselet
