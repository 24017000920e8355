// Convolutions and matrix products.
#include <cmath>

#include "import/common/weights.h"
#include "nnapi/rules/windows.h"
#include "nnapi/table.h"
#include "ops/layers/product.h"
#include "ops/layers/transposed_conv.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet::nnapi {
namespace {

/// Input 1, with its output channels moved to the front from `axis`.
Value filters(const Operation& op, int axis, int rank) {
  Value stored = op.of_rank(1, rank);
  if (axis != 0) {
    require(stored.extent(0) == 1, "the first dimension of the filter {} must be 1", stored);
    stored = transpose(stored, {3, 1, 2, 0});
  }
  if (op.input(1).code != ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL) return op.real(1, stored);
  Quantization quantization = op.input(1).quantization;
  require(std::exchange(quantization.axis, 0) == axis,
          "the filter's scales must lie along dimension {}", axis);
  return dequantize(stored, quantization);
}

/// Input 2 as real numbers. An integer bias has the scale of the input times that of the filter.
Value bias_of(const Operation& op) {
  const Value bias = op.real(2, op.of_rank(2, 1));
  if (is_float(bias.dtype())) return bias;
  const Quantization units = product_units(op, 0, 1);
  const std::vector<float>& declared = op.input(2).quantization.scales;
  require(declared.empty() || std::abs(declared[0] - units.scales[0]) <= 1e-3F * units.scales[0],
          "the bias is {}, but its scale must be the input's times the filter's", op.input(2));
  return dequantize(bias, units);
}

enum class Grouping : uint8_t { none, depthwise, given };

template <Grouping grouping>
Value convolution(const Operation& op) {
  constexpr size_t activation = grouping == Grouping::none ? 0 : 1;
  const WindowOperands operands(op, 3, activation + 1);
  const ImageLayout layout(op, operands.after(activation + 1));
  const Value x = layout.real();
  const Value weights = filters(op, grouping == Grouping::depthwise ? 3 : 0, 4);
  Window window{{weights.extent(1)}, {weights.extent(2)}};
  if (const size_t across = operands.after(activation + 2); across < op.input_count()) {
    window[0].dilation = op[across + 1].integer();
    window[1].dilation = op[across].integer();
  }
  int64_t groups = grouping == Grouping::none ? 1 : op[operands.after(0)].integer();
  if (grouping == Grouping::depthwise) {
    require(checked_mul(x.extent(3), groups) == weights.extent(0),
            "the filter {} does not fit {} channels with a multiplier of {}", op[1], x.extent(3),
            groups);
    groups = x.extent(3);
  }
  const Value y = conv(x, weights, bias_of(op), {operands.applied(window, x.shape()), groups});
  return layout.result(op.activate(y, operands.after(activation)));
}

Value transposed_convolution(const Operation& op) {
  const bool has_shape = op.input(3).is_tensor();
  const WindowOperands operands(op, has_shape ? 4 : 3, 1);
  const ImageLayout layout(op, operands.after(1));
  const Value x = layout.real();
  const Value weights = filters(op, 0, 4);
  Shape shape(4, 1);
  if (has_shape) {
    shape = op[3].ints();
    require(shape.size() == 4 && element_count(shape) >= 0,
            "the output shape {} must have 4 dimensions", shape);
    if (layout.has_channels_first()) shape = permuted(shape, {0, 2, 3, 1});
  }
  std::vector<TransposedAxis> axes;
  // The padding is that of the convolution which would undo it.
  for (const WindowAxis& along :
       operands.applied({{weights.extent(1)}, {weights.extent(2)}}, shape)) {
    const size_t axis = axes.size() + 1;
    const int64_t full = checked_mul(x.shape()[axis] - 1, along.stride) + along.span();
    const int64_t extent = has_shape ? shape[axis] : full - along.pad_before - along.pad_after;
    require(extent > 0, "the padding leaves no output of {}", op[0]);
    axes.push_back({along.stride, 1, along.pad_before, extent});
  }
  return layout.result(
      op.activate(transposed_conv(x, weights, bias_of(op), axes), operands.after(0)));
}

Value dense(const Operation& op) {
  const Value weights = filters(op, 0, 2);
  const int64_t depth = weights.extent(1);
  require(op[0].rank() >= 2 && depth > 0 && op[0].size() % depth == 0,
          "{} does not form rows for the weights {}", op[0], op[1]);
  const Value x = op.real(0, reshape(op[0], {op[0].size() / depth, depth}));
  return op.activate(fully_connected(x, weights, bias_of(op)), 3);
}

Value batched_product(const Operation& op) {
  require(op[0].rank() >= 2 && op[0].rank() == op[1].rank(),
          "{} and {} must have one rank, of at least 2", op[0], op[1]);
  const Value x = op.real(0, op.flag(2) ? move_axis(op[0], -1, -2) : op[0]);
  return emit(MatMul{op.flag(3)}, {x, op.real(1), {}, {}, {}});
}

constexpr Parameter filter_input{"filter", types::filter};
constexpr Parameter bias_input{"bias", types::bias};
constexpr Parameter dilation_inputs{"dilations", types::int32_scalar, times(2)};

const Rule product_table[] = {
    {FUSELET_OPERATION(BATCH_MATMUL),
     .main_types = types::floats | types::quant8_signed | types::int32,
     .signatures = {{.inputs = {{"matrices", types::main, times(2)}},
                     .trailing_inputs = {{"transpose left", types::bool_scalar},
                                         {"transpose right", types::bool_scalar}},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = batched_product},
    {FUSELET_OPERATION(CONV_2D), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input, filter_input, bias_input, padding_scheme_input,
                                stride_inputs, activation_input},
                     .trailing_inputs = {layout_input, dilation_inputs},
                     .outputs = {main_output}},
                    {.inputs = {main_input, filter_input, bias_input, explicit_padding_inputs,
                                stride_inputs, activation_input},
                     .trailing_inputs = {layout_input, dilation_inputs},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = convolution<Grouping::none>},
    {FUSELET_OPERATION(DEPTHWISE_CONV_2D), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input,
                                filter_input,
                                bias_input,
                                padding_scheme_input,
                                stride_inputs,
                                {"depth multiplier", types::int32_scalar},
                                activation_input},
                     .trailing_inputs = {layout_input, dilation_inputs},
                     .outputs = {main_output}},
                    {.inputs = {main_input,
                                filter_input,
                                bias_input,
                                explicit_padding_inputs,
                                stride_inputs,
                                {"depth multiplier", types::int32_scalar},
                                activation_input},
                     .trailing_inputs = {layout_input, dilation_inputs},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = convolution<Grouping::depthwise>},
    {FUSELET_OPERATION(FULLY_CONNECTED), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input, {"weights", types::main}, bias_input, activation_input},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = dense},
    {FUSELET_OPERATION(GROUPED_CONV_2D), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input,
                                filter_input,
                                bias_input,
                                padding_scheme_input,
                                stride_inputs,
                                {"groups", types::int32_scalar},
                                activation_input,
                                layout_input},
                     .outputs = {main_output}},
                    {.inputs = {main_input,
                                filter_input,
                                bias_input,
                                explicit_padding_inputs,
                                stride_inputs,
                                {"groups", types::int32_scalar},
                                activation_input,
                                layout_input},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = convolution<Grouping::given>},
    {FUSELET_OPERATION(TRANSPOSE_CONV_2D), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input,
                                filter_input,
                                bias_input,
                                {"output shape", types::int32},
                                padding_scheme_input,
                                stride_inputs,
                                activation_input,
                                layout_input},
                     .outputs = {main_output}},
                    {.inputs = {main_input, filter_input, bias_input, explicit_padding_inputs,
                                stride_inputs, activation_input, layout_input},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = transposed_convolution},
};

}  // namespace

std::span<const Rule> product_rules() { return product_table; }

}  // namespace fuselet::nnapi
