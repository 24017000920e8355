// Activations, and the softmax family.

#include <array>

#include "import/onnx/halves.h"
#include "import/onnx/rules/common.h"
#include "import/onnx/table.h"
#include "ops/layers/normalization.h"
#include "ops/math/activations.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

/// A bound that is left out is the end of the type's finite range, so it clips an infinity.
Value clip(const Node& node) {
  const DataType dtype = node[0].dtype();
  Value x = widened(node[0]);
  const Value min = widened(node[1]);
  const Value max = widened(node[2]);
  if (!is_float(dtype)) {
    // A double holds any bound of a float, but not every one of an int64.
    if (min) x = maximum(x, reshape(min, {}));
    return max ? minimum(x, reshape(max, {})) : x;
  }
  const auto bound = [&](Value input, std::string_view name, double fallback) {
    if (input) return reshape(input, {});
    return scalar_like(x, node.has(name) ? node.real(name, 0) : fallback);
  };
  const Value low = bound(min, "min", -largest_finite(dtype));
  const Value high = bound(max, "max", largest_finite(dtype));
  const bool is_fixed = low.constant() && high.constant();
  return narrowed(is_fixed ? clamp(x, low.real(), high.real()) : minimum(maximum(x, low), high),
                  dtype);
}

Value celu(const Node& node) {
  const Value x = node[0];
  const double alpha = node.real("alpha", 1);
  return clamp(x, 0, infinity) +
         clamp((compute(ScalarOp::exp, {x / alpha}) - 1) * alpha, -infinity, 0);
}

Value gelu_rule(const Node& node) {
  return gelu(node[0], node.choice<bool>("approximate", {{"none", false}, {"tanh", true}}));
}

Value hard_sigmoid_rule(const Node& node) {
  return hard_sigmoid(node[0], node.real("alpha", 0.2), node.real("beta", 0.5));
}

Value leaky_relu_rule(const Node& node) {
  return leaky_relu(node[0], scalar_like(node[0], node.real("alpha", 0.01)));
}

Value selu(const Node& node) {
  return elu(node[0], node.real("alpha", 1.6732632423543772)) *
         node.real("gamma", 1.0507009873554805);
}

Value shrink(const Node& node) {
  const DataType dtype = node[0].dtype();
  const Value x = as_real(node[0]);
  const double bias = node.real("bias", 0);
  const Value limit = scalar_like(x, node.real("lambd", 0.5));
  return cast(
      select(less(x, -limit), x + bias, select(less(limit, x), x - bias, scalar_like(x, 0))),
      dtype);
}

Value swish(const Node& node) {
  const double alpha = node.real("alpha", 1);
  return node[0] * compute(ScalarOp::sigmoid, {alpha == 1 ? node[0] : node[0] * alpha});
}

/// Multiplies the activation of the first input by the second.
template <Value (*activation)(const Node&)>
Value gated(const Node& node) {
  require(node[0].shape() == node[1].shape(), "{} and {} must have one shape", node[0], node[1]);
  return activation(node) * node[1];
}

Value binarize(const Node& node) {
  const Value x = as_real(node[0]);
  return cast(less(scalar_like(x, node.real("threshold", 0)), x), node[0].dtype());
}

Values dropout(const Node& node) {
  // Outside training nothing is dropped, whatever the ratio and the seed.
  node.ignore({"ratio", "seed"});
  node.ignore_input(1);
  require(!node[2] || node[2].integer() == 0 || (node[1] && node[1].real() == 0),
          "training_mode is not supported");
  const Value x = node[0];
  if (!node.wants(1)) return {x};
  const Value kept = node.graph().scalar(node.opset() < 10 ? x.dtype() : DataType::boolean, 1);
  return {x, broadcast_to(kept, x.shape())};
}

Value plain_softmax(Value x, int64_t axis) { return softmax(x, axis); }

Value hardmax(Value x, int64_t axis) {
  const Value indices = along_axis(iota(x.graph(), x.extent(axis)), x, axis);
  return cast(equal(indices, position_of(Reduction::max, x, axis, false)), x.dtype());
}

template <Value (*function)(Value, int64_t)>
Value softmax_like(const Node& node) {
  return along_softmax_axis(node, node[0], node.opset(),
                            [](Value x, int64_t axis) { return function(x, axis); });
}

constexpr auto activation_table = std::to_array<Rule>({
    {"Celu", 1, "alpha", celu},
    {"Clip", 3, "max min", clip},
    {"Dropout", 3, "ratio seed", dropout},
    {"Elu", 1, "alpha", [](const Node& n) { return elu(n[0], n.real("alpha", 1)); }},
    {"GeGLU", 2, "approximate", gated<gelu_rule>},
    {"Gelu", 1, "approximate", gelu_rule},
    {"HardSigmoid", 1, "alpha beta", hard_sigmoid_rule},
    {"HardSwish", 1, "", [](const Node& n) { return hard_swish(n[0]); }},
    {"Hardmax", 1, "axis", softmax_like<hardmax>},
    {"LeakyRelu", 1, "alpha", leaky_relu_rule},
    {"LogSoftmax", 1, "axis", softmax_like<log_softmax>},
    {"Mish", 1, "", [](const Node& n) { return n[0] * compute(ScalarOp::tanh, {softplus(n[0])}); }},
    {"PRelu", 2, "", [](const Node& n) { return leaky_relu(n[0], n[1]); }},
    {"Relu", 1, "", [](const Node& n) { return clamp(n[0], 0, infinity); }},
    {"Selu", 1, "alpha gamma", selu},
    {"Shrink", 1, "bias lambd", shrink},
    {"Sigmoid", 1, "", [](const Node& n) { return compute(ScalarOp::sigmoid, {n[0]}); }},
    {"Softmax", 1, "axis", softmax_like<plain_softmax>},
    {"Softplus", 1, "", [](const Node& n) { return softplus(n[0]); }},
    {"Softsign", 1, "", [](const Node& n) { return softsign(n[0]); }},
    {"SwiGLU", 2, "alpha", gated<swish>},
    {"Swish", 1, "alpha", swish},
    {"ThresholdedRelu", 1, "alpha",
     [](const Node& n) { return thresholded_relu(n[0], n.real("alpha", 1)); }},
    {"Binarizer", 1, "threshold", binarize, machine_learning},
});

}  // namespace

Rules activation_rules() { return activation_table; }

}  // namespace fuselet::onnx
