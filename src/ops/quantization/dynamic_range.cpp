#include "ops/quantization/dynamic_range.h"

#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"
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

Value whole_numbers(Value stored) { return dequantize(stored, Quantization{{1}, {0}}); }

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
  require(!bias || bias.size() == y.extent(-1), "the bias {} must have {} elements", bias,
          y.extent(-1));
  return bias ? y + bias : y;
}

}  // namespace

Value matmul(Value x, Value weights, Value bias, const MatMul& op, DynamicRange range) {
  if (x.rank() == 1) return squeeze(matmul(unsqueeze(x, {0}), weights, bias, op, range), {-2});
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
