// Convolutions and matrix products.
#include "import/tflite/rows.h"
#include "import/tflite/windows.h"
#include "ops/product.h"
#include "ops/quantize.h"
#include "ops/view.h"

namespace fuselet::tflite {
namespace {

/// The real weights with their axes in `order`. They are moved while they are still integers.
Value weights_in(const Operation& op, const Ints& order) {
  const Value moved = transpose(op[1], order);
  const TensorType& type = op.declared().input(1);
  if (!is_quantized(type)) return moved;
  Quantization quantization = type.quantization;
  quantization.axis = static_cast<int>(inverse(order)[op[1].axis(quantization.axis)]);
  return dequantize(moved, quantization);
}

/// An integer bias is in units of the products, whatever scale the file gives it.
Value real_bias(const Operation& op) {
  if (!op.has(2)) return {};
  const Value bias = reshape(op[2], {op[2].size()});
  const TensorType& x = op.declared().input(0);
  const TensorType& weights = op.declared().input(1);
  if (is_float(bias.dtype()) || !is_quantized(x) || !is_quantized(weights)) return bias;
  require(x.quantization.scales.size() == 1, "the input {} must have one scale", op[0]);
  Quantization units{.scales = weights.quantization.scales};
  for (float& scale : units.scales) scale *= x.quantization.scales[0];
  units.zero_points.resize(units.scales.size());
  return dequantize(bias, units);
}

/// `window` has the strides and dilations.
template <class Options>
Value convolve(const Operation& op, const Options& options, Value weights, Window window) {
  const Value x = op.real(0);
  int64_t axis = 0;
  for (WindowAxis& along : window) along.size = weights.extent(++axis);
  // Conv reports channels that do not fit.
  const int64_t groups =
      std::max<int64_t>(x.extent(-1) / std::max<int64_t>(weights.extent(-1), 1), 1);
  const Conv attributes{padded(std::move(window), options.padding(), x), groups};
  return op.activate(conv(x, weights, real_bias(op), attributes), options.activation());
}

template <class Options>
Value convolve_2d(const Operation& op, const Ints& weight_order) {
  const auto& options = op.options<Options>();
  return convolve(op, options, weights_in(op, weight_order),
                  {{.stride = options.stride_h(), .dilation = options.dilation_h()},
                   {.stride = options.stride_w(), .dilation = options.dilation_w()}});
}

Value conv_2d(const Operation& op) { return convolve_2d<schema::Conv2DOptions>(op, {0, 1, 2, 3}); }

/// The depth multiplier follows from the shapes. The option that repeats it is often wrong.
Value depthwise(const Operation& op) {
  require(op[1].extent(0) == 1, "the first axis of the weights {} must have extent 1", op[1]);
  return convolve_2d<schema::DepthwiseOptions>(op, {3, 1, 2, 0});
}

Value conv_3d(const Operation& op) {
  const auto& options = op.options<schema::Conv3DOptions>();
  return convolve(op, options, weights_in(op, {4, 0, 1, 2, 3}),
                  {{.stride = options.stride_d(), .dilation = options.dilation_d()},
                   {.stride = options.stride_h(), .dilation = options.dilation_h()},
                   {.stride = options.stride_w(), .dilation = options.dilation_w()}});
}

Value dense(const Operation& op) {
  const auto& options = op.options<schema::FullyConnectedOptions>();
  const Value rows = options.keep_axes() ? op[0] : reshape(op[0], {-1, op[1].extent(-1)});
  const Value x = op.real(0, rows);
  const Value weights = op.real(1);
  return op.activate(fully_connected(x, weights, real_bias(op)), options.activation());
}

Value batch_matmul(const Operation& op) {
  const auto& options = op.options<schema::BatchMatMulOptions>();
  const Value x = op.real(0, options.transpose_x() ? move_axis(op[0], -1, -2) : op[0]);
  return emit(MatMul{.transposed_weights = options.transpose_y()}, {x, op.real(1), {}, {}, {}});
}

std::string_view product_lacks(const Declaration& op) {
  if (op.inputs.size() > 1 && is_float(op.inputs[0].dtype) && is_integer(op.inputs[1].dtype)) {
    return "dynamic-range weights";
  }
  const bool shuffled = op.options<schema::FullyConnectedOptions>().weights_format() != 0;
  return shuffled ? "shuffled weights" : "";
}

constexpr Row rows[] = {
    {"BATCH_MATMUL", batch_matmul, product_lacks}, {"CONV_2D", conv_2d, product_lacks},
    {"CONV_3D", conv_3d, product_lacks},           {"DEPTHWISE_CONV_2D", depthwise, product_lacks},
    {"FULLY_CONNECTED", dense, product_lacks},
};

}  // namespace

std::span<const Row> product_rows() { return rows; }

}  // namespace fuselet::tflite
