#include "ops/quantization/dynamic_range.h"

#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/quantization/narrow_types.h"
#include "ops/quantization/quantize.h"

namespace fuselet {
namespace {

/// int8 elements, with a float32 scale and zero point for each row.
struct QuantizedRows {
  Value stored;
  Value scale;
  Value zero_point;
};

/// A row spans the axes from `first` on.
QuantizedRows quantize_rows(Value x, int first, DynamicRange range) {
  Ints axes = all_axes(x.rank());
  axes.erase(axes.begin(), axes.begin() + first);
  const auto extreme = [&](Reduction kind) {
    const Value found = reduce(kind, x, axes, true);
    return found.size() == 1 ? reshape(found, {}) : found;
  };
  const Value zero = scalar_like(x, 0);
  const Value low = minimum(extreme(Reduction::min), zero);
  const Value high = maximum(extreme(Reduction::max), zero);
  const bool symmetric = range == DynamicRange::symmetric;
  const double steps = symmetric ? 127 : 255;
  // The floor keeps the reciprocal finite for a row of zeros.
  const Value width = clamp(symmetric ? maximum(high, -low) : high - low, 1e-30, infinity);
  const Value per_step = steps / width;
  const Value no_offset = x.graph().scalar(DataType::int8, 0);
  if (symmetric) {
    return {compute(ScalarOp::quantize, {x * per_step, no_offset}), width / steps, zero};
  }
  const Value zero_point = compute(ScalarOp::round, {-128 - low * per_step});
  return {compute(ScalarOp::quantize, {x * per_step + zero_point, no_offset}), width / steps,
          zero_point};
}

Value plus_bias(Value y, Value bias) {
  require(!bias || bias.size() == y.extent(-1), "the bias {} must have {} elements", bias,
          y.extent(-1));
  return bias ? y + bias : y;
}

Value whole_numbers(Value stored) { return dequantize(stored, Quantization{{1}, {0}}); }

/// The matrix that `weights` dequantises, if the file has it in fewer than 8 bits.
std::optional<BlockMatrix> narrow_matrix(Value weights, const MatMul& op) {
  if (made_by<Dequantize>(weights) == nullptr || stored_bits(weights.producer()->inputs[0]) >= 8)
    return {};
  return BlockMatrix::behind(Dequantize::decompose(weights.producer()->inputs)[0],
                             !op.transposed_weights);
}

Value ranged_product(const BlockMatrix& weights, Value x, Value bias, DynamicRange range) {
  const auto [stored, scale, zero_point] = quantize_rows(reshape(x, {-1, x.extent(-1)}), 1, range);
  const Value whole = cast(stored, DataType::float32);
  Value y;
  if (range == DynamicRange::asymmetric) {
    // A further row of ones gives the sums of the weights, by which the zero points come off.
    const Value ones = broadcast_to(scalar_like(whole, 1), {1, x.extent(-1)});
    const Value all = weights.multiply(concat({whole, ones}, 0), {}, Rounding::needless);
    y = slice(all, 0, 0, whole.extent(0)) - zero_point * slice(all, 0, whole.extent(0), 1);
  } else {
    y = weights.multiply(whole, {}, Rounding::needless);
  }
  Extents shape = x.shape();
  shape.back() = y.extent(1);
  return reshape(plus_bias(y * scale, bias), shape);
}

Value ranged_product(const Operator& op, Value x, Value weights, Value bias, int first_axis_of_row,
                     DynamicRange range) {
  if (range == DynamicRange::none || x.size() == 0) return emit(op, {x, weights, bias, {}, {}});
  const auto times_weights = [&](Value rows) { return emit(op, {rows, weights, {}, {}, {}}); };
  const auto [stored, scale, zero_point] = quantize_rows(x, first_axis_of_row, range);
  Value y;
  if (scale.size() == 1) {
    const Value offset = compute(ScalarOp::quantize, {zero_point, scalar_like(stored, 0)});
    y = times_weights(dequantize(stored, scale, offset));
  } else {
    y = times_weights(whole_numbers(stored));
    if (range == DynamicRange::asymmetric) {
      // A product takes one zero point, so those of the rows come off afterwards.
      const Value ones = broadcast_to(scalar_like(stored, 1), {1, x.extent(-1)});
      y = y - zero_point * times_weights(whole_numbers(ones));
    }
    y = y * scale;
  }
  return plus_bias(y, bias);
}

}  // namespace

Types RangeParameters::infer(const Values& inputs) {
  require(inputs[0].dtype() == DataType::float32, "{} cannot be quantised", inputs[0]);
  return {{DataType::float32}, {DataType::uint8}};
}

Values RangeParameters::decompose(const Values& inputs) {
  const Value x = inputs[0];
  const auto extreme = [&](Reduction kind) { return reduce(kind, x, all_axes(x.rank()), false); };
  const Value lowest = clamp(extreme(Reduction::min), -infinity, 0);
  const Value width = clamp(extreme(Reduction::max), 0, infinity) - lowest;
  const Value scale = select(equal(width, scalar_like(x, 0)), scalar_like(x, 1), width / 255);
  return {scale, quantize(-lowest, scale, x.graph().scalar(DataType::uint8, 0))};
}

Value matmul(Value x, Value weights, Value bias, const MatMul& op, DynamicRange range) {
  if (x.rank() == 1) return squeeze(matmul(unsqueeze(x, {0}), weights, bias, op, range), {-2});
  if (range != DynamicRange::none && x.size() > 0) {
    if (const auto narrow = narrow_matrix(weights, op))
      return ranged_product(*narrow, x, bias, range);
  }
  return ranged_product(op, x, weights, bias, x.axis(-1), range);
}

Value conv(Value x, Value weights, Value bias, const Conv& op, DynamicRange range) {
  if (range != DynamicRange::asymmetric || x.extent(0) <= 1) {
    return ranged_product(op, x, weights, bias, x.axis(1), range);
  }
  // Padding counts as the zero point, so each image needs a convolution of its own.
  constexpr int64_t nodes_for_an_image = 16;
  x.graph().count_unrolled(x.extent(0), nodes_for_an_image);
  Values images = split(x, 0, Ints(x.extent(0), 1));
  for (Value& image : images) image = conv(image, weights, bias, op, range);
  return concat(std::move(images), 0);
}

}  // namespace fuselet
