// Quantisation, and the QLinear operators as dequantise, the float operator, quantise.

#include <array>

#include "import/onnx/halves.h"
#include "import/onnx/rules/common.h"
#include "import/onnx/table.h"
#include "import/onnx/tensor.h"
#include "ops/layers/normalization.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

#include "import/onnx/rules/block_weights.h"

namespace fuselet::onnx {
namespace {

/// A parameter with one element becomes a scalar, so that it fits any rank.
Value compact(Value parameter) {
  return parameter.size() == 1 ? reshape(parameter, {}) : parameter;
}

Value scalar_or_along(Value parameter, Value x, int64_t axis) {
  return parameter.size() == 1 ? compact(parameter) : along_axis(parameter, x, axis);
}

/// A scale or zero point of QuantizeLinear or DequantizeLinear, as one that broadcasts to the
/// input.
Value spread(const Node& node, Value parameter) {
  const Value x = node[0];
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  if (block == 0 || parameter.size() == 1) return scalar_or_along(parameter, x, axis);
  require(block > 0 && parameter.rank() == x.rank() &&
              parameter.extent(axis) == ceil_div(x.extent(axis), block),
          "{} does not fit blocks of {} along axis {} of {}", parameter, block, axis, x);
  return gather(parameter, iota(node.graph(), x.extent(axis)) / static_cast<double>(block), axis);
}

Value quantize_linear(const Node& node) {
  // This attribute applies only to 8-bit floats, which are refused.
  node.ignore({"saturate"});
  if (node.flag("precision")) node.refuse_other_than("precision", 1);
  const Value x = node[0].dtype() == DataType::int32 ? cast(node[0], DataType::float32) : node[0];
  const DataType dtype =
      node.flag("output_dtype") ? element_type(node.integer("output_dtype")) : DataType::uint8;
  require(!node.flag("output_dtype") || !node[2] || node[2].dtype() == dtype,
          "output_dtype is {}, but the zero point is {}", dtype, node[2]);
  return quantize(x, spread(node, node[1]),
                  node[2] ? spread(node, node[2]) : node.graph().scalar(dtype, 0));
}

Value dequantize_linear(const Node& node) {
  const Value q = node[0];
  const DataType dtype =
      node.flag("output_dtype") ? element_type(node.integer("output_dtype")) : node[1].dtype();
  if (const Value weights = constant_blocks(node)) return narrowed(weights, dtype);
  return narrowed(dequantize(q, spread(node, widened(node[1])),
                             node[2] ? spread(node, node[2]) : scalar_like(q, 0)),
                  dtype);
}

// In a QLinear operator, each tensor's scale and zero point are neighbouring inputs.

/// Dequantises `q` with the parameters from input `first`, which `fit` makes broadcast to it.
Value real(const Node& node, Value q, size_t first, FunctionRef<Value(Value)> fit) {
  return dequantize(q, fit(node[first]),
                    node[first + 1] ? fit(node[first + 1]) : scalar_like(q, 0));
}

Value real_along(const Node& node, Value q, size_t first, int64_t axis) {
  return real(node, q, first, [&](Value parameter) { return scalar_or_along(parameter, q, axis); });
}

/// Dequantises with one scale for the whole tensor.
Value real(const Node& node, Value q, size_t first) {
  return real(node, q, first, [](Value parameter) { return reshape(parameter, {}); });
}

/// Quantises `y` with the parameters from input `first`. Without a zero point, it takes the type of
/// input 0.
Value quantized(const Node& node, Value y, size_t first) {
  return quantize(y, reshape(node[first], {}),
                  node[first + 1] ? reshape(node[first + 1], {}) : scalar_like(node[0], 0));
}

/// An int32 bias, whose scale is the product of those at inputs 1 and 4.
Value real_bias(const Node& node, Value bias) {
  return bias ? dequantize(bias, compact(node[1]) * compact(node[4]), scalar_like(bias, 0))
              : Value{};
}

Value linear_conv(const Node& node) {
  const bool turned = !node.flag("channels_last");
  const Value x = real(node, turned ? channels_last(node[0]) : node[0], 1);
  const Value weights = real_along(node, channels_last(node[3]), 4, 0);
  const Value y =
      quantized(node, conv(x, weights, real_bias(node, node[8]), conv_of(node, x, weights)), 6);
  return turned ? channels_first(y) : y;
}

Value linear_matmul(const Node& node) {
  const Value a =
      real(node, node[0], 1, [](Value parameter) { return compact(per_row(parameter)); });
  const Value b = real(node, node[3], 4, [](Value parameter) { return compact(parameter); });
  return quantized(node, matmul(a, b), 6);
}

Value linear_gemm(const Node& node) {
  const Value weights = real_along(node, node[3], 4, node.flag("transB") ? 0 : 1);
  Value bias = real_bias(node, node[6]);
  if (const double alpha = node.real("alpha", 1); bias && alpha != 1) bias = bias * alpha;
  const Value y = gemm(node, real(node, node[0], 1), weights, bias);
  return node[7] ? quantized(node, y, 7) : y;
}

template <ScalarOp op>
Value linear_binary(const Node& node) {
  return quantized(node, compute(op, {real(node, node[0], 1), real(node, node[3], 4)}), 6);
}

Value linear_sigmoid(const Node& node) {
  return quantized(node, compute(ScalarOp::sigmoid, {real(node, node[0], 1)}), 3);
}

Value linear_leaky_relu(const Node& node) {
  const Value x = real(node, node[0], 1);
  return quantized(node, leaky_relu(x, scalar_like(x, node.real("alpha", 0.01))), 3);
}

Value linear_softmax(const Node& node) {
  const auto along = [&](Value q, int64_t axis) {
    return quantized(node, softmax(real(node, q, 1), axis), 3);
  };
  const int64_t opset = node.integer("opset");
  // Unlike Softmax, it defaults to the last axis in every opset.
  return node.has("axis") ? along_softmax_axis(node, node[0], opset, along) : along(node[0], -1);
}

/// Unlike AveragePool, it counts the overhang of `ceil_mode` as padding.
Value linear_pool(const Node& node, Value x) {
  Pool op{Reduction::mean, window_of(node, x, node.ints("kernel_shape")),
          node.flag("count_include_pad")};
  for (size_t axis = 0; axis < op.window.size(); ++axis) {
    WindowAxis& along = op.window[axis];
    if (!op.count_padding || !along.ceil_mode) continue;
    const int64_t extent = x.shape()[axis + 1];
    const int64_t last_tap = along.source(along.output_extent(extent) - 1, along.size - 1);
    along.pad_after = std::max<int64_t>(last_tap + 1 - extent, 0);
    along.ceil_mode = false;
  }
  return emit(op, {x});
}

template <bool global>
Value linear_average(const Node& node) {
  const bool turned = !node.flag("channels_last");
  const Value x = real(node, turned ? channels_last(node[0]) : node[0], 1);
  Ints axes = spatial_axes(x);
  for (int64_t& axis : axes) --axis;
  const Value y =
      quantized(node, global ? reduce(Reduction::mean, x, axes, true) : linear_pool(node, x), 3);
  return turned ? channels_first(y) : y;
}

Value linear_concat(const Node& node) {
  require(static_cast<bool>(node[1]), "the output's zero point is missing");
  Values parts;
  for (size_t input = 2; input < node.inputs().size(); input += 3) {
    parts.push_back(real(node, node[input], input + 1));
  }
  return quantized(node, concat(std::move(parts), node.integer("axis")), 0);
}

Value linear_where(const Node& node) {
  return quantize(select(node[0], real(node, node[1], 2), real(node, node[4], 5)),
                  reshape(node[7], {}), reshape(node[8], {}));
}

/// Whether `scale` has one element, or one for each column of each matrix of `weights`.
bool scales_columns(Value scale, Value weights) {
  if (scale.size() == 1) return true;
  if (weights.rank() < 2) return false;
  Shape columns = weights.shape();
  columns[weights.axis(-2)] = 1;
  return scale.shape() == columns || (weights.rank() == 2 && scale.shape() == Shape{columns[1]});
}

/// `a` times the weights at input 1, with the given parameters, plus a real bias. ONNX Runtime
/// applies a scale of any other shape than `scales_columns` last, and so to the bias too.
Value times_weights(const Node& node, Value a, Value scale, Value zero_point, Value bias) {
  const bool scales_weights = scales_columns(scale, node[1]);
  const Value weights = dequantize(node[1], scales_weights ? compact(scale) : scalar_like(scale, 1),
                                   zero_point ? compact(zero_point) : scalar_like(node[1], 0));
  Value y = matmul(a, weights);
  if (bias) y = y + bias;
  return scales_weights ? y : y * scale;
}

Value dynamic_matmul(const Node& node) {
  return times_weights(node, emit(Dequantize{}, quantize_to_own_range(node[0])), node[2], node[3],
                       node[4]);
}

Value matmul_to_float(const Node& node) {
  Value a_scale = node[2];
  Value b_scale = node[3];
  // ONNX Runtime's optimiser may write the scales in either order. Its kernel tells them apart by
  // their shapes: that of A varies down the rows, and that of B along the columns.
  const bool swapped = a_scale.size() != 1 ? a_scale.rank() == 1 || a_scale.extent(-1) != 1
                                           : b_scale.rank() > 1 && b_scale.extent(-2) != 1;
  if (swapped) std::swap(a_scale, b_scale);
  const bool is_uniform = a_scale.size() == 1;
  const Value a = dequantize(node[0], is_uniform ? compact(a_scale) : scalar_like(a_scale, 1),
                             node[4] ? compact(per_row(node[4])) : scalar_like(node[0], 0));
  const Value y = times_weights(node, a, b_scale, node[5], node[6]);
  // The kernel applies a scale for each row last too.
  return is_uniform ? y : y * a_scale;
}

constexpr auto quantization_table = std::to_array<Rule>({
    {"DequantizeLinear", 3, "axis block_size output_dtype", dequantize_linear},
    {"DynamicQuantizeLinear", 1, "", [](const Node& n) { return quantize_to_own_range(n[0]); }},
    {"QLinearConv", 9, "auto_pad dilations group kernel_shape pads strides", linear_conv},
    {"QLinearMatMul", 8, "", linear_matmul},
    {"QuantizeLinear", 3, "axis block_size output_dtype precision saturate", quantize_linear},
    {"DequantizeLinear", 3, "axis", dequantize_linear, microsoft},
    {"DynamicQuantizeMatMul", 5, "", dynamic_matmul, microsoft},
    {"MatMulIntegerToFloat", 7, "", matmul_to_float, microsoft},
    {"GatherBlockQuantized", 4, "bits block_size gather_axis quantize_axis", gather_blocks,
     microsoft},
    {"MatMulNBits", 6, "K N accuracy_level bits block_size weight_prepacked", blocked_matmul,
     microsoft},
    {"QGemm", 9, "alpha transA transB", linear_gemm, microsoft},
    {"QLinearAdd", 8, "", linear_binary<ScalarOp::add>, microsoft},
    {"QLinearAveragePool", 5,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
     linear_average<false>, microsoft},
    {"QLinearConcat", any_number, "axis", linear_concat, microsoft},
    {"QLinearConv", 9, "auto_pad channels_last dilations group kernel_shape pads strides",
     linear_conv, microsoft},
    {"QLinearGlobalAveragePool", 5, "channels_last", linear_average<true>, microsoft},
    {"QLinearLeakyRelu", 5, "alpha", linear_leaky_relu, microsoft},
    {"QLinearMul", 8, "", linear_binary<ScalarOp::mul>, microsoft},
    {"QLinearSigmoid", 5, "", linear_sigmoid, microsoft},
    {"QLinearSoftmax", 5, "axis opset", linear_softmax, microsoft},
    {"QLinearWhere", 9, "", linear_where, microsoft},
    {"QuantizeLinear", 3, "axis", quantize_linear, microsoft},
});

}  // namespace

Rules quantization_rules() { return quantization_table; }

}  // namespace fuselet::onnx
