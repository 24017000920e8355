// Transposed convolutions.
#include <array>

#include "import/common/weights.h"
#include "import/tflite/rules/windows.h"
#include "import/tflite/table.h"
#include "ops/layers/transposed_conv.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

/// The inputs are the output's shape, the weights, x and a bias. The padding is that of the
/// convolution from the output back to x. `window` has the strides and dilations.
Value to_given_shape(const Operation& op, Value weights, Window window, schema::Padding padding) {
  const Value x = op.real(2);
  const Extents shape = op[0].elements();
  require(shape.size() == window.size() + 2 && shape[0] == x.extent(0) &&
              shape.back() == weights.extent(0),
          "the output shape {} does not fit the input {} and the weights {}", shape, op[2], op[1]);
  element_count(shape);
  int64_t axis = 0;
  for (WindowAxis& along : window) along.size = weights.extent(++axis);
  std::vector<TransposedAxis> axes;
  for (const WindowAxis& along :
       padded(std::move(window), padding, broadcast_to(x.graph().scalar(x.dtype(), 0), shape))) {
    const Extent extent = shape[axes.size() + 1];
    axes.push_back({along.stride, along.dilation, along.over(extent).pad_before, extent});
  }
  const bool hybrid = is_float(op[2].dtype()) && is_quantized(op.input(1));
  const DynamicRange range = hybrid ? DynamicRange::asymmetric : DynamicRange::none;
  return transposed_conv(x, weights, real_bias(op, 3, product_units(op, 2, 1)), axes, 1, range);
}

Value transpose_conv(const Operation& op) {
  using Options = schema::TransposeConvOptionsT;
  const Window window{{.stride = op.option(&Options::stride_h)},
                      {.stride = op.option(&Options::stride_w)}};
  return op.activate(to_given_shape(op, op.real(1), window, op.option(&Options::padding)),
                     op.option(&Options::activation));
}

Value conv_3d_transpose(const Operation& op) {
  using Options = schema::Conv3DOptionsT;
  const Window window{
      {.stride = op.option(&Options::stride_d), .dilation = op.option(&Options::dilation_d)},
      {.stride = op.option(&Options::stride_h), .dilation = op.option(&Options::dilation_h)},
      {.stride = op.option(&Options::stride_w), .dilation = op.option(&Options::dilation_w)}};
  return op.activate(
      to_given_shape(op, move_axis(op.real(1), 3, 0), window, op.option(&Options::padding)),
      op.option(&Options::activation));
}

/// MediaPipe's transposed convolution, which takes x, weights and a bias. Its options are three
/// int32: the padding (1 for same and 2 for valid), and the strides of the width and the height.
Value with_bias(const Operation& op) {
  const auto options = op.custom_options().leading<std::array<int32_t, 3>>();
  require(options[0] == 1 || options[0] == 2, "there is no padding scheme {}", options[0]);
  std::vector<TransposedAxis> axes;
  for (const int axis : {1, 2}) {
    const WindowAxis along{.size = op[1].extent(axis), .stride = options[3 - axis]};
    const int64_t last = op[0].extent(axis) - 1;
    const int64_t full = checked_add(checked_mul(last, along.stride), along.span());
    const int64_t padding =
        options[0] == 1 ? std::max<int64_t>(along.size - 1 - last % along.stride, 0) : 0;
    axes.push_back({.stride = along.stride, .crop = padding / 2, .extent = full - padding});
  }
  return transposed_conv(op.real(0), op.real(1), real_bias(op, 2, product_units(op, 0, 1)), axes);
}

constexpr Rule transposed_conv_table[] = {
    {"CONV_3D_TRANSPOSE", conv_3d_transpose},
    {"CUSTOM:Convolution2DTransposeBias", with_bias},
    {"TRANSPOSE_CONV", transpose_conv},
};

}  // namespace

std::span<const Rule> transposed_conv_rules() { return transposed_conv_table; }

}  // namespace fuselet::tflite
