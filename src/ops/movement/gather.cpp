#include "ops/movement/gather.h"

#include <algorithm>

#include "ops/math/shape_arithmetic.h"
#include "ops/movement/view.h"

namespace fuselet {

Types Gather::infer(const Values& inputs) const {
  const Value indices = inputs[1];
  require(is_integer(indices.dtype()), "the indices {} must be integers", indices);
  Extents shape = inputs[0].shape();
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

std::optional<Extents> Gather::fold_extents(const Values& inputs) const {
  return move_extents(*this, inputs, 1);
}

Value gather(Value x, Value indices, int64_t axis, NegativeIndex negative) {
  const Gather op{x.axis(axis), negative};
  const Extents shape = op.infer({x, indices})[0].shape;
  if (indices.constant() && indices.size() > 0) {
    Extents at = indices.elements();
    for (Extent& index : at) index = checked_index(index, x.extent(axis), negative);
    const Extent step = at.size() > 1 ? at[1] - at[0] : Extent(1);
    const auto is_uneven = [&](Extent a, Extent b) { return !same(b - a, step); };
    if (step.is_fixed() && std::ranges::adjacent_find(at, is_uneven) == at.end())
      return reshape(slice(x, axis, at[0], std::ssize(at), step), shape);
  }
  return emit(op, {x, indices});
}

}  // namespace fuselet
