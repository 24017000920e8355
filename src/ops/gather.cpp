#include "ops/gather.h"

#include <algorithm>

#include "ops/view.h"

namespace fuselet {

Types Gather::infer(const Values& inputs) const {
  const Value indices = inputs[1];
  require(is_integer(indices.dtype()), "the indices {} must be integers", indices);
  Shape shape = inputs[0].shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return {inputs[0].type().with_shape(std::move(shape))};
}

void Gather::reference(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const int64_t length = product(shape, axis + 1, shape.size()) * size_of(inputs[0].dtype());
  const Ints indices = inputs[1].read<int64_t>();
  std::byte* to = outputs[0].data;
  for (int64_t outer = 0; outer < product(shape, 0, axis); ++outer) {
    for (const int64_t index : indices) {
      const int64_t row = outer * shape[axis] + checked_index(index, shape[axis], negative);
      to = std::copy_n(inputs[0].data + row * length, length, to);
    }
  }
}

Value gather(Value x, Value indices, int64_t axis, NegativeIndex negative) {
  const Gather op{x.axis(axis), negative};
  const Shape shape = op.infer({x, indices})[0].shape;
  if (indices.constant() && indices.size() > 0) {
    Ints at = indices.ints();
    for (int64_t& index : at) index = checked_index(index, x.extent(axis), negative);
    const int64_t step = at.size() > 1 ? at[1] - at[0] : 1;
    if (std::ranges::adjacent_find(at, [&](int64_t a, int64_t b) { return b - a != step; }) ==
        at.end()) {
      return reshape(slice(x, axis, at[0], std::ssize(at), step), shape);
    }
  }
  return emit(op, {x, indices});
}

}  // namespace fuselet
