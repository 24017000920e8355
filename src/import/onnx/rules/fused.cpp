// The fused operators that ONNX Runtime's optimiser writes into the models that it saves.

#include <array>

#include "import/onnx/rules/common.h"
#include "import/onnx/rules/named_activations.h"
#include "import/onnx/table.h"
#include "ops/math/activations.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

Value plus(Value x, Value addend) { return addend ? x + addend : x; }

std::string_view activation_name(const Node& node) {
  return node.has("activation") ? node.string("activation") : "";
}

Value fused_conv(const Node& node) {
  const Value x = channels_last(node[0]);
  const Value weights = channels_last(node[1]);
  const Value y =
      plus(channels_first(conv(x, weights, node[2], conv_of(node, x, weights))), node[3]);
  const std::vector<double> parameters =
      node.has("activation_params") ? node.reals("activation_params") : std::vector<double>{};
  const auto parameter = [&](size_t i) {
    require(i < parameters.size(), "the activation lacks a parameter");
    return parameters[i];
  };
  const std::string_view name = activation_name(node);
  if (name.empty()) return y;
  if (name == "Clip") return clamp(y, parameter(0), parameter(1));
  const NamedActivation& activation = named_activation(name);
  return activation.apply(y, activation.alpha ? parameter(0) : 0,
                          activation.beta ? parameter(1) : 0);
}

Value fused_gemm(const Node& node) {
  const double beta = node.real("beta", 1);
  // With a beta of 0, not even a NaN in C reaches the result.
  const Value y = gemm(node, node[0], node[1], node[2] && beta != 0 ? node[2] * beta : Value{});
  // An activation that does not take one of these is the same whatever its value.
  node.ignore({"activation_alpha", "activation_beta"});
  const std::string_view name = activation_name(node);
  if (name.empty()) return y;
  const NamedActivation& activation = named_activation(name);
  const std::string_view second = name == "Selu" ? "activation_gamma" : "activation_beta";
  return activation.apply(y, node.real("activation_alpha", activation.alpha.value_or(0)),
                          node.real(second, activation.beta.value_or(0)));
}

Value fused_matmul(const Node& node) {
  const auto operand = [&](Value x, std::string_view batch, std::string_view matrix) {
    if (node.flag(batch)) x = move_axis(x, 0, -2);
    return node.flag(matrix) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
  };
  const Value y =
      matmul(operand(node[0], "transBatchA", "transA"), operand(node[1], "transBatchB", "transB"));
  const double alpha = node.real("alpha", 1);
  return alpha == 1 ? y : y * alpha;
}

Value quick_gelu(const Node& node) {
  return node[0] * compute(ScalarOp::sigmoid, {node[0] * node.real("alpha", 1.702)});
}

double fused_epsilon(const Node& node) { return node.real("epsilon", 1e-12); }

Values skip_layer_norm(const Node& node) {
  const Value sum = plus(node[0] + node[1], node[4]);
  const auto [scores, mean, inverse_deviation] = standardize(sum, {-1}, fused_epsilon(node));
  return {plus(scores * node[2], node[3]), mean, inverse_deviation, sum};
}

Values skip_root_mean_square(const Node& node) {
  const Value sum = plus(node[0] + node[1], node[3]);
  const Value inverse = inverse_root_mean_square(sum, {-1}, fused_epsilon(node));
  // No mean is subtracted, so that output is 0.
  return {sum * inverse * node[2], broadcast_to(scalar_like(sum, 0), inverse.shape()), inverse,
          sum};
}

/// BERT's first layer. Its second output counts the ones in each row of the mask.
Values embed_and_normalize(const Node& node) {
  // ONNX Runtime's kernel does not read this attribute.
  node.ignore({"mask_index_type"});
  const Value tokens = node[0];
  const Value positions = node[8] ? node[8] : iota(node.graph(), tokens.extent(1));
  const auto embed = [](Value table, Value ids) {
    return gather(table, ids, 0, NegativeIndex::is_error);
  };
  Value sum = embed(node[2], tokens) + embed(node[3], positions);
  require(!node[1] == !node[4], "segment_ids and segment_embedding must be given together");
  if (node[1]) sum = sum + embed(node[4], node[1]);
  const Value mask = node[7] ? node[7] : broadcast_to(scalar_like(tokens, 0), tokens.shape());
  const Value ones = cast(equal(mask, scalar_like(mask, 1)), mask.dtype());
  const Value lengths = reduce(Reduction::sum, ones, {1}, false);
  return {standardize(sum, {-1}, fused_epsilon(node)).scores * node[5] + node[6], lengths, sum};
}

constexpr auto fused_table = std::to_array<Rule>({
    {"BiasGelu", 2, "", [](const Node& n) { return gelu(n[0] + n[1], false); }, microsoft},
    {"EmbedLayerNormalization", 9, "epsilon mask_index_type", embed_and_normalize, microsoft},
    {"FastGelu", 2, "", [](const Node& n) { return gelu(plus(n[0], n[1]), true); }, microsoft},
    {"FusedConv", 4,
     "activation activation_params auto_pad dilations group kernel_shape pads strides", fused_conv,
     microsoft},
    {"FusedGemm", 3,
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB",
     fused_gemm, microsoft},
    {"FusedMatMul", 2, "alpha transA transB transBatchA transBatchB", fused_matmul, microsoft},
    {"Gelu", 1, "", [](const Node& n) { return gelu(n[0], false); }, microsoft},
    {"QuickGelu", 1, "alpha", quick_gelu, microsoft},
    {"SkipLayerNormalization", 5, "epsilon", skip_layer_norm, microsoft},
    {"SkipSimplifiedLayerNormalization", 4, "epsilon", skip_root_mean_square, microsoft},
});

}  // namespace

Rules fused_rules() { return fused_table; }

}  // namespace fuselet::onnx
