#include <algorithm>
#include <optional>

#include "graph/rewriter.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/quantization/narrow_types.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

/// `x op parameter`, where the parameter is constant and varies along the last axis at most.
struct Affine {
  ScalarOp op;
  Value x;
  Value parameter;
};

std::optional<Affine> as_affine(const Node& node) {
  const ScalarOp op = computed_by(node.outputs[0]);
  if (op < ScalarOp::add || op > ScalarOp::div) return {};
  Affine affine{op, node.inputs[0], node.inputs[1]};
  if (affine.x.constant() && (op == ScalarOp::add || op == ScalarOp::mul)) {
    std::swap(affine.x, affine.parameter);
  }
  const Value parameter = affine.parameter;
  const bool fits = parameter.constant() && affine.x.sole_user() != nullptr &&
                    affine.x.shape() == node.outputs[0].shape() &&
                    (parameter.size() == 1 || parameter.size() == parameter.extent(-1));
  return fits ? std::optional(affine) : std::nullopt;
}

/// Whether the file has the product's weights in 16 bits, which they would not fit once scaled.
bool may_stay_narrow(const Node& product) {
  const Value weights = product.inputs[1];
  if (product.op.as<MatMul>() == nullptr || weights.rank() != 2) return false;
  const ConstantPtr source = transposed_source(weights);
  return narrow_source(source ? *source : *weights.constant()) != nullptr;
}

Values absorb_terms(Rewriter& now, const Node& node) {
  const std::optional<Affine> affine = as_affine(node);
  const Node* product = affine ? now(affine->x).producer() : nullptr;
  if (product == nullptr || !is_product(*product)) return {};
  Values inputs = product->inputs;
  Value& weights = inputs[1];
  Value& bias = inputs[2];
  if ((bias && !bias.constant()) || !affine->x.extent(-1).is_fixed()) return {};

  const int64_t channels = affine->x.extent(-1);
  const Value parameter = broadcast_to(reshape(now(affine->parameter), {-1}), {channels});
  if (affine->op == ScalarOp::mul || affine->op == ScalarOp::div) {
    // An infinite weight would turn the zeros of padding, and sums of mixed sign, into NaN.
    const auto is_tame = [&](double factor) {
      return std::abs(affine->op == ScalarOp::mul ? factor : 1 / factor) < 1e18;
    };
    if (!weights.constant() || !is_float(weights.dtype()) || may_stay_narrow(*product) ||
        !std::ranges::all_of(parameter.reals(), is_tame)) {
      return {};
    }
    Shape shape(weights.rank(), 1);
    shape[output_channel_axis(*product)] = channels;
    weights = compute(affine->op, {weights, reshape(parameter, shape)});
  } else if (!bias) {
    bias = broadcast_to(scalar_like(parameter, 0), {channels});
  }
  if (bias) bias = compute(affine->op, {reshape(bias, {channels}), parameter});
  now.absorb(*product);
  return {emit(product->op, std::move(inputs))};
}

}  // namespace

GraphPtr fold_affine(GraphPtr graph) {
  const auto may_fold = [](const Node& node) { return as_affine(node).has_value(); };
  return std::ranges::any_of(graph->nodes(), may_fold) ? rewrite(*graph, &absorb_terms)
                                                       : std::move(graph);
}

}  // namespace fuselet
