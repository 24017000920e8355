#include "ops/movement/concat.h"

#include <algorithm>
#include <cstring>

#include "base/odometer.h"
#include "ops/math/shape_arithmetic.h"
#include "ops/movement/view.h"

namespace fuselet {

Types Concat::infer(const Values& inputs) const {
  ValueType type = inputs[0].type().with_shape(inputs[0].shape());
  Extent total = 0;
  for (const Value input : inputs) {
    type.shape[axis] = input.extent(axis);
    require(input.dtype() == type.dtype && input.shape() == type.shape,
            "{} and {} cannot be joined along axis {}", inputs[0], input, axis);
    if (input.type().quantization != type.quantization) type.quantization = {};
    total += input.extent(axis);
  }
  type.shape[axis] = total;
  return {type};
}

void Concat::reference(Inputs inputs, Outputs outputs) const {
  const int64_t rows = product(outputs[0].shape(), 0, axis);
  std::byte* to = outputs[0].data;
  for (int64_t row = 0; row < rows; ++row) {
    for (const Array& input : inputs) {
      const int64_t length = input.type->bytes() / rows;
      to = std::copy_n(input.data + row * length, length, to);
    }
  }
}

std::optional<Extents> Concat::fold_extents(const Values& inputs) const {
  return move_extents(*this, inputs, inputs.size());
}

Types Pad::infer(const Values& inputs) const {
  const Value x = inputs[0];
  require(inputs[1].dtype() == x.dtype() && inputs[1].size() == 1,
          "the fill {} must be one element of the type of {}", inputs[1], x);
  Extents shape = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] += before[axis] + after[axis];
  }
  return {x.type().with_shape(std::move(shape))};
}

void Pad::reference(Inputs inputs, Outputs outputs) const {
  const size_t size = size_of(outputs[0].dtype());
  for (int64_t i = outputs[0].size(); i-- > 0;) {
    std::memcpy(outputs[0].data + i * size, inputs[1].data, size);
  }
  const Ints strides = dense_strides(outputs[0].shape());
  std::byte* corner = outputs[0].data + offset_of(before, strides) * size;
  const std::byte* from = inputs[0].data;
  for_each_position(inputs[0].shape(), [&](const Ints& position) {
    std::memcpy(corner + offset_of(position, strides) * size, from, size);
    from += size;
  });
}

Value concat(Values parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  const Concat op{parts[0].axis(axis)};
  if (op.infer(parts)[0].size() > 0) std::erase_if(parts, [](Value v) { return v.size() == 0; });
  return parts.size() == 1 ? parts[0] : emit(op, std::move(parts));
}

Value pad(Value x, Extents before, Extents after, Value fill) {
  require(std::ssize(before) == x.rank() && std::ssize(after) == x.rank(),
          "the padding {} and {} does not fit the rank of {}", before, after, x);
  bool grows = false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Extent extent = x.extent(axis);
    const Extent total = extent + before[axis] + after[axis];
    require(total >= 0, "the padding {} and {} crops more than axis {} of {} has", before[axis],
            after[axis], axis, x);
    const Extent start = -std::clamp<Extent>(before[axis], -extent, 0);
    const Extent kept = std::max<Extent>(extent - start + std::min<Extent>(after[axis], 0), 0);
    x = slice(x, axis, start, kept);
    before[axis] = std::clamp<Extent>(before[axis], 0, total - kept);
    after[axis] = total - kept - before[axis];
    grows = grows || !same(total, kept);
  }
  if (!grows) return x;
  if (!fill) {
    const std::vector<std::byte> zero(size_of(x.dtype()));
    fill = x.graph().add_constant({x.dtype()}, Constant::copy_of(zero));
  }
  return emit(Pad{std::move(before), std::move(after)}, {x, fill});
}

Value stack(Values parts, int64_t axis) {
  for (Value& part : parts) part = unsqueeze(part, {axis});
  return concat(std::move(parts), axis);
}

std::pair<Extents, Extents> margins_of(Value pairs, int64_t axes) {
  require(pairs.size() == 2 * axes, "{} must hold two amounts for each of {} axes", pairs, axes);
  const Extents amounts = pairs.elements();
  std::pair<Extents, Extents> sides;
  for (size_t i = 0; i < amounts.size(); ++i) {
    require(amounts[i] >= 0, "{} holds the negative amount {}", pairs, amounts[i]);
    (i % 2 == 0 ? sides.first : sides.second).push_back(amounts[i]);
  }
  return sides;
}

}  // namespace fuselet
