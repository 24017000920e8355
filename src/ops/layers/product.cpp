#include "ops/layers/product.h"

#include "base/odometer.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

/// Checks all but the shapes of x and the weights, and returns the output's element type.
DataType check_operands(const Values& inputs, Extent channels) {
  const Value x = inputs[0];
  const Value weights = inputs[1];
  const Value bias = inputs[2];
  require(is_float(x.dtype()) ? weights.dtype() == x.dtype()
                              : is_integer(x.dtype()) && is_integer(weights.dtype()),
          "the input {} and the weights {} cannot be multiplied", x, weights);
  const bool bias_decides = is_integer(x.dtype()) && bias &&
                            (bias.dtype() == DataType::int32 || bias.dtype() == DataType::int64);
  const DataType sum = bias_decides ? bias.dtype() : accumulator_type(x.dtype());
  require(!bias || (bias.dtype() == sum && bias.size() == channels),
          "the bias {} must have {} elements of {}", bias, channels, sum);
  for (const int which : {3, 4}) {
    const Value zero = inputs[which];
    require(!zero || (is_integer(x.dtype()) && is_integer(zero.dtype()) &&
                      (zero.size() == 1 || (which == 4 && zero.size() == channels))),
            "the zero point {} does not fit {}", zero, inputs[which - 3]);
  }
  return sum;
}

/// The elements less their zero points, which change every `period` elements.
template <class Wide>
std::vector<Wide> centred(const Array& array, const Array& zero_points, int64_t period) {
  std::vector<Wide> elements = array.read<Wide>();
  const std::vector<Wide> zeros = zero_points.read<Wide>();
  for (size_t i = 0; zero_points && i < elements.size(); ++i) {
    elements[i] = multiply_add(elements[i], zeros[i / period % zeros.size()], Wide{-1});
  }
  return elements;
}

}  // namespace

DataType accumulator_type(DataType x) {
  if (is_float(x)) return x;
  return size_of(x) == 2 || size_of(x) == 8 ? DataType::int64 : DataType::int32;
}

Types Conv::infer(const Values& inputs) const {
  const Value x = inputs[0];
  const Value weights = inputs[1];
  Extents shape = windowed_shape(x, window);
  require(weights.rank() == x.rank(), "the weights {} must have the rank of the input {}", weights,
          x);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    require(window[axis].size == weights.shape()[axis + 1],
            "the weights {} do not have the window's size {}", weights, window[axis].size);
  }
  require(groups >= 1 && weights.extent(0) % groups == 0,
          "{} output channels cannot form {} groups", weights.extent(0), groups);
  const int64_t channels = checked_mul(weights.extent(-1), groups);
  require(channels == x.extent(-1), "weights have {} input channels, but input {} has {}", channels,
          x, x.extent(-1));
  shape.back() = weights.extent(0);
  return {{check_operands(inputs, weights.extent(0)), std::move(shape)}};
}

void Conv::reference(Inputs inputs, Outputs outputs) const {
  const int64_t input_channels = inputs[0].shape().back();
  const int64_t output_channels = outputs[0].shape().back();
  const int64_t depth = input_channels / groups;
  const int64_t filter_size = inputs[1].size() / output_channels;
  with_wide_type(outputs[0].dtype(), [&]<class Wide>(Wide) {
    const auto x = centred<Wide>(inputs[0], inputs[3], 1);
    const auto weights = centred<Wide>(inputs[1], inputs[4], filter_size);
    const auto bias = inputs[2].read<Wide>(output_channels);
    std::vector<Wide> result;
    result.reserve(outputs[0].size());
    for_each_window(
        inputs[0].shape(), outputs[0].shape(), window, [&](const std::vector<Cell>& cells) {
          for (int64_t channel = 0; channel < output_channels; ++channel) {
            const int64_t group = channel / (output_channels / groups);
            Wide sum = bias[channel];
            for (const Cell& cell : cells) {
              const Wide* pixel = x.data() + cell.pixel * input_channels + group * depth;
              const Wide* filter = weights.data() + channel * filter_size + cell.tap * depth;
              for (int64_t k = 0; k < depth; ++k) sum = multiply_add(sum, pixel[k], filter[k]);
            }
            result.push_back(sum);
          }
        });
    outputs[0].write(result);
  });
}

Types MatMul::infer(const Values& inputs) const {
  const Value x = inputs[0];
  const Value weights = inputs[1];
  require(x.rank() >= 2 && weights.rank() >= 2, "{} and {} must be matrices", x, weights);
  const Extent depth = weights.extent(transposed_weights ? -1 : -2);
  const Extent columns = weights.extent(transposed_weights ? -2 : -1);
  require(depth == x.extent(-1), "{} takes rows of {} elements, but those of {} have {}", weights,
          depth, x, x.extent(-1));
  Extents shape = broadcast_shapes(leading_axes(x.shape()), leading_axes(weights.shape()));
  shape.insert(shape.end(), {x.extent(-2), columns});
  return {{check_operands(inputs, columns), std::move(shape)}};
}

void MatMul::reference(Inputs inputs, Outputs outputs) const {
  const Shape batch = leading_axes(outputs[0].shape());
  const int64_t rows = outputs[0].shape()[batch.size()];
  const int64_t columns = outputs[0].shape().back();
  const int64_t depth = inputs[0].shape().back();
  const int64_t column_stride = transposed_weights ? depth : 1;
  const int64_t depth_stride = transposed_weights ? 1 : columns;
  const Ints x_strides = broadcast_strides(leading_axes(inputs[0].shape()), batch);
  const Ints weight_strides = broadcast_strides(leading_axes(inputs[1].shape()), batch);
  with_wide_type(outputs[0].dtype(), [&]<class Wide>(Wide) {
    const auto x = centred<Wide>(inputs[0], inputs[3], 1);
    const auto weights = centred<Wide>(inputs[1], inputs[4], column_stride);
    const auto bias = inputs[2].read<Wide>(columns);
    std::vector<Wide> result;
    result.reserve(outputs[0].size());
    for_each_position(batch, [&](const Ints& position) {
      const Wide* a = x.data() + offset_of(position, x_strides) * rows * depth;
      const Wide* b = weights.data() + offset_of(position, weight_strides) * depth * columns;
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < columns; ++column) {
          Wide sum = bias[column];
          for (int64_t k = 0; k < depth; ++k) {
            sum =
                multiply_add(sum, a[row * depth + k], b[k * depth_stride + column * column_stride]);
          }
          result.push_back(sum);
        }
      }
    });
    outputs[0].write(result);
  });
}

bool is_product(const Node& node) {
  return node.op.as<Conv>() != nullptr || node.op.as<MatMul>() != nullptr;
}

int output_channel_axis(const Node& node) {
  const auto* op = node.op.as<MatMul>();
  return op == nullptr ? 0 : node.inputs[1].axis(op->transposed_weights ? -2 : -1);
}

Value matmul(Value a, Value b) {
  const Value result = emit(
      MatMul{},
      {a.rank() == 1 ? unsqueeze(a, {0}) : a, b.rank() == 1 ? unsqueeze(b, {1}) : b, {}, {}, {}});
  Ints added;
  if (a.rank() == 1) added.push_back(-2);
  if (b.rank() == 1) added.push_back(-1);
  return squeeze(result, added);
}

Value fully_connected(Value x, Value weights, Value bias) {
  if (x.rank() == 1) return squeeze(fully_connected(unsqueeze(x, {0}), weights, bias), {0});
  return emit(MatMul{.transposed_weights = true}, {x, weights, bias, {}, {}});
}

}  // namespace fuselet
