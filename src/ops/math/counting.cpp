#include "ops/math/counting.h"

#include <algorithm>

#include "ops/math/elementwise.h"
#include "ops/movement/view.h"

namespace fuselet {

Types Accumulate::infer(const Values& inputs) {
  const Value x = inputs[0];
  require(is_float(x.dtype()) || is_integer(x.dtype()), "{} has no sum or product", x);
  return {{x.dtype(), x.shape()}};
}

void Accumulate::reference(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const int64_t extent = shape[axis];
  const int64_t length = product(shape, axis + 1, shape.size());
  with_wide_type(inputs[0].dtype(), [&]<class Wide>(Wide) {
    std::vector<Wide> elements = inputs[0].read<Wide>();
    std::vector<Wide> sums;
    for (int64_t first = 0; first < std::ssize(elements); first += extent * length) {
      sums.assign(length, multiplies ? 1 : 0);
      for (int64_t step = 0; step < extent; ++step) {
        Wide* row = &elements[first + (backward ? extent - 1 - step : step) * length];
        for (int64_t i = 0; i < length; ++i) {
          const Wide before = sums[i];
          sums[i] = multiplies ? multiply_add(Wide{0}, before, row[i])
                               : multiply_add(before, row[i], Wide{1});
          row[i] = exclusive ? before : sums[i];
        }
      }
    }
    outputs[0].write(elements);
  });
}

Types FindTrue::infer(const Values& inputs) {
  require(inputs[0].dtype() == DataType::boolean, "{} must be boolean", inputs[0]);
  return {{DataType::int64}, {DataType::int64, {inputs[0].size()}}};
}

void FindTrue::reference(Inputs inputs, Outputs outputs) {
  const int64_t size = inputs[0].size();
  auto* positions = outputs[1].as<int64_t>();
  int64_t count = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (inputs[0].data[i] != std::byte{0}) positions[count++] = i;
  }
  std::fill(positions + count, positions + size, 0);
  *outputs[0].as<int64_t>() = count;
}

Values find_nonzero(Value x) { return x.graph().add(FindTrue{}, {cast(x, DataType::boolean)}); }

Value unravel(Value positions, const Extents& shape) {
  if (shape.size() == 1) return unsqueeze(positions, {1});
  // The positions run along the last axis, so that the arithmetic has long rows.
  const auto column = [&](const Extents& elements) {
    return positions.graph().extents(DataType::int64, {std::ssize(elements), 1}, elements);
  };
  const Value shifted = positions / column(dense_strides(shape));
  return transpose(compute(ScalarOp::remainder, {shifted, column(shape)}), {1, 0});
}

}  // namespace fuselet
