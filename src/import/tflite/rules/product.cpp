// Convolutions and matrix products.
#include <algorithm>

#include "import/common/weights.h"
#include "import/tflite/rules/windows.h"
#include "import/tflite/table.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

Value bias_of(const Operation& op) { return real_bias(op, 2, product_units(op, 0, 1)); }

/// `window` has the strides and dilations, and `order` takes the weights' axes to ours.
template <class Options>
Value convolve(const Operation& op, const Ints& order, Window window) {
  const Value x = op.real(0);
  const Weights stored = Weights::of(op, 1).transposed(order);
  const Value weights = stored.real(x.dtype());
  int64_t axis = 0;
  for (WindowAxis& along : window) along.size = weights.extent(++axis);
  // Conv reports channels that do not fit.
  const int64_t groups =
      std::max<int64_t>(x.extent(-1) / std::max<int64_t>(weights.extent(-1), 1), 1);
  const Conv attributes{padded(std::move(window), op.option(&Options::padding), x), groups};
  // No option says whether floats get a zero point. This is what LiteRT does.
  const std::vector<float>& scales = stored.quantization.scales;
  const bool asymmetric = std::is_same_v<Options, schema::DepthwiseOptionsT> ||
                          std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
  return op.activate(conv(x, weights, bias_of(op), attributes, dynamic_range(op, 1, asymmetric)),
                     op.option(&Options::activation));
}

template <class Options>
Value convolve_2d(const Operation& op, const Ints& weight_order) {
  return convolve<Options>(
      op, weight_order,
      {{.stride = op.option(&Options::stride_h), .dilation = op.option(&Options::dilation_h)},
       {.stride = op.option(&Options::stride_w), .dilation = op.option(&Options::dilation_w)}});
}

Value conv_2d(const Operation& op) { return convolve_2d<schema::Conv2DOptionsT>(op, {0, 1, 2, 3}); }

Value depthwise(const Operation& op) {
  require(op[1].extent(0) == 1, "the first axis of the weights {} must have extent 1", op[1]);
  return convolve_2d<schema::DepthwiseOptionsT>(op, {3, 1, 2, 0});
}

Value conv_3d(const Operation& op) {
  using Options = schema::Conv3DOptionsT;
  return convolve<Options>(
      op, {4, 0, 1, 2, 3},
      {{.stride = op.option(&Options::stride_d), .dilation = op.option(&Options::dilation_d)},
       {.stride = op.option(&Options::stride_h), .dilation = op.option(&Options::dilation_h)},
       {.stride = op.option(&Options::stride_w), .dilation = op.option(&Options::dilation_w)}});
}

/// Shuffled weights lie in tiles of 4 by 16, as signed bytes though their type is uint8.
Weights unshuffled(const Operation& op) {
  const Value stored = op[1];
  require(stored.rank() == 2 && stored.extent(0) % 4 == 0 && stored.extent(1) % 16 == 0,
          "the shuffled weights {} do not fill tiles of 4 by 16", stored);
  const Value tiles =
      reinterpret(stored, {DataType::int8, {stored.extent(0) / 4, stored.extent(1) / 16, 4, 16}});
  Weights weights{reshape(move_axis(tiles, 2, 1), stored.shape()), op.input(1).quantization};
  for (int32_t& zero_point : weights.quantization.zero_points) zero_point -= 128;
  return weights;
}

Value dense_layer(const Operation& op) {
  using Options = schema::FullyConnectedOptionsT;
  const auto format = op.option(&Options::weights_format);
  require(format == 0 || format == 1, "there is no format of weights {}", static_cast<int>(format));
  const Value given =
      op.real(0, op.option(&Options::keep_axes) ? op[0] : reshape(op[0], {-1, op[1].extent(-1)}));
  const Weights weights = format == 0 ? Weights::of(op, 1) : unshuffled(op);
  // Integer weights stand for float32 numbers.
  const bool widens = given.dtype() == DataType::float16 && is_integer(op[1].dtype());
  const auto wide = [&](Value value) {
    return value && widens ? cast(value, DataType::float32) : value;
  };
  const Value x = wide(given);
  const Value y = op.activate(
      matmul(x, weights.real(x.dtype()), wide(bias_of(op)), {.transposed_weights = true},
             dynamic_range(op, 1, op.option(&Options::asymmetric))),
      op.option(&Options::activation));
  return widens ? cast(y, DataType::float16) : y;
}

/// With shuffled weights, a second output is a workspace of the input's size.
Values dense(const Operation& op) {
  Values outputs{dense_layer(op)};
  if (op.declared().outputs.size() > 1) outputs.push_back(op[0]);
  return outputs;
}

std::string_view dense_lacks(const Declaration& op) {
  return op.option(&schema::FullyConnectedOptionsT::quant_spec).empty() ? "" : "a quant_spec";
}

Value batch_matmul(const Operation& op) {
  using Options = schema::BatchMatMulOptionsT;
  const Value stored = op.option(&Options::transpose_x) ? move_axis(op[0], -1, -2) : op[0];
  const MatMul product{.transposed_weights = op.option(&Options::transpose_y)};
  const DynamicRange range = dynamic_range(op, 1, op.option(&Options::asymmetric));
  if (stored.dtype() == DataType::int8 && op.output().dtype == DataType::int32) {
    // As in LiteRT, these are the sums of the stored integers, with no scale or zero point.
    return emit(product, {stored, op[1], {}, {}, {}});
  }
  const Value x = op.real(0, stored);
  return matmul(x, Weights::of(op, 1).real(x.dtype()), {}, product, range);
}

constexpr Rule product_table[] = {
    {"BATCH_MATMUL", batch_matmul},
    {"CONV_2D", conv_2d},
    {"CONV_3D", conv_3d},
    {"DEPTHWISE_CONV_2D", depthwise},
    {"FULLY_CONNECTED", dense, dense_lacks},
};

}  // namespace

std::span<const Rule> product_rules() { return product_table; }

}  // namespace fuselet::tflite
