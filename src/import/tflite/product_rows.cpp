// Convolutions and matrix products.
#include <algorithm>

#include "import/tflite/rows.h"
#include "import/tflite/weights.h"
#include "import/tflite/windows.h"
#include "ops/view.h"

namespace fuselet::tflite {
namespace {

Value bias_of(const Operation& op) { return real_bias(op, 2, product_units(op, 0, 1)); }

/// `window` has the strides and dilations, and `order` takes the weights' axes to ours.
template <class Options>
Value convolve(const Operation& op, const Options& options, const Ints& order, Window window) {
  const Value x = op.real(0);
  const Weights stored = Weights::of(op, 1).transposed(order);
  const Value weights = stored.real(x.dtype());
  int64_t axis = 0;
  for (WindowAxis& along : window) along.size = weights.extent(++axis);
  // Conv reports channels that do not fit.
  const int64_t groups =
      std::max<int64_t>(x.extent(-1) / std::max<int64_t>(weights.extent(-1), 1), 1);
  const Conv attributes{padded(std::move(window), options.padding(), x), groups};
  // No option says whether floats get a zero point. This is what LiteRT does.
  const std::vector<float>& scales = stored.quantization.scales;
  const bool asymmetric = std::is_same_v<Options, schema::DepthwiseOptions> ||
                          std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
  return op.activate(conv(x, weights, bias_of(op), attributes, dynamic_range(op, 1, asymmetric)),
                     options.activation());
}

template <class Options>
Value convolve_2d(const Operation& op, const Ints& weight_order) {
  const auto& options = op.options<Options>();
  return convolve(op, options, weight_order,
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
  return convolve(op, options, {4, 0, 1, 2, 3},
                  {{.stride = options.stride_d(), .dilation = options.dilation_d()},
                   {.stride = options.stride_h(), .dilation = options.dilation_h()},
                   {.stride = options.stride_w(), .dilation = options.dilation_w()}});
}

/// Shuffled weights lie in tiles of 4 by 16, as signed bytes though their type is uint8.
Weights unshuffled(const Operation& op) {
  const Value stored = op[1];
  require(stored.rank() == 2 && stored.extent(0) % 4 == 0 && stored.extent(1) % 16 == 0,
          "the shuffled weights {} do not fill tiles of 4 by 16", stored);
  const Value tiles =
      reinterpret(stored, {DataType::int8, {stored.extent(0) / 4, stored.extent(1) / 16, 4, 16}});
  Weights weights{reshape(move_axis(tiles, 2, 1), stored.shape()),
                  op.declared().input(1).quantization};
  for (int32_t& zero_point : weights.quantization.zero_points) zero_point -= 128;
  return weights;
}

Value dense_layer(const Operation& op) {
  const auto& options = op.options<schema::FullyConnectedOptions>();
  require(options.weights_format() == 0 || options.weights_format() == 1,
          "there is no format of weights {}", static_cast<int>(options.weights_format()));
  const Value x = op.real(0, options.keep_axes() ? op[0] : reshape(op[0], {-1, op[1].extent(-1)}));
  const Weights weights = options.weights_format() == 0 ? Weights::of(op, 1) : unshuffled(op);
  return op.activate(matmul(x, weights.real(x.dtype()), bias_of(op), {.transposed_weights = true},
                            dynamic_range(op, 1, options.asymmetric())),
                     options.activation());
}

/// With shuffled weights, a second output is a workspace of the input's size.
Values dense(const Operation& op) {
  Values outputs{dense_layer(op)};
  if (op.declared().outputs.size() > 1) outputs.push_back(op[0]);
  return outputs;
}

Value batch_matmul(const Operation& op) {
  const auto& options = op.options<schema::BatchMatMulOptions>();
  const Value x = op.real(0, options.transpose_x() ? move_axis(op[0], -1, -2) : op[0]);
  return matmul(x, Weights::of(op, 1).real(x.dtype()), {},
                {.transposed_weights = options.transpose_y()},
                dynamic_range(op, 1, options.asymmetric()));
}

constexpr Row product_table[] = {
    {"BATCH_MATMUL", batch_matmul},   {"CONV_2D", conv_2d},       {"CONV_3D", conv_3d},
    {"DEPTHWISE_CONV_2D", depthwise}, {"FULLY_CONNECTED", dense},
};

}  // namespace

std::span<const Row> product_rows() { return product_table; }

}  // namespace fuselet::tflite
