#include "ops/movement/indexing.h"

#include <algorithm>

#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

Extents first_axes(Value x, int64_t count) {
  return {x.shape().begin(), x.shape().begin() + count};
}

/// `offsets` plus, for each position in `extents`, its offset by `strides`. A stride of 0 leaves
/// an axis out.
Value plus_positions(Value offsets, const Extents& extents, const Extents& strides) {
  Value own;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (strides[axis] == 0 || extents[axis] == 1) continue;
    const Value along =
        iota(offsets.graph(), extents[axis], static_cast<int>(extents.size() - 1 - axis)) *
        strides[axis];
    own = own ? own + along : along;
  }
  return own ? offsets + own : offsets;
}

void require_batch_axes(Value x, Value indices, int64_t count, int64_t most) {
  require(count >= 0 && count <= most, "{} and the indices {} cannot have {} batch axes", x,
          indices, count);
  require(first_axes(x, count) == first_axes(indices, count),
          "{} and the indices {} differ in their {} batch axes", x, indices, count);
}

/// On all axes but `axis`.
void require_within(Value x, Value indices, int64_t axis) {
  bool fits = axis < indices.rank() && indices.rank() <= x.rank();
  for (int other = 0; fits && other < indices.rank(); ++other) {
    fits = other == axis || indices.extent(other) <= x.extent(other);
  }
  require(fits, "the indices {} do not lie within {}", indices, x);
}

Value as_rows(Value x, int axes) {
  Extents shape(x.shape().begin() + axes, x.shape().end());
  shape.insert(shape.begin(), product(x.shape(), 0, axes));
  return reshape(x, std::move(shape));
}

}  // namespace

Types Offsets::infer(const Values& inputs) const {
  const Value indices = inputs[0];
  require(is_integer(indices.dtype()) && indices.extent(-1) == std::ssize(extents),
          "the indices {} must be integers in rows of {}", indices, extents.size());
  return {{DataType::int64, first_axes(indices, indices.rank() - 1)}};
}

void Offsets::reference(Inputs inputs, Outputs outputs) const {
  const Ints indices = inputs[0].read<int64_t>();
  auto index = indices.begin();
  for (int64_t& offset : std::span(outputs[0].as<int64_t>(), outputs[0].size())) {
    offset = 0;
    for (size_t axis = 0; axis < extents.size(); ++axis, ++index) {
      offset += checked_index(*index, extents[axis].seen(), negative) * strides[axis].seen();
    }
  }
}

Selection select_tuples(Value x, Value indices, int64_t batch_axes, NegativeIndex negative) {
  require_batch_axes(x, indices, batch_axes, std::min(x.rank(), indices.axis(-1)));
  require(indices.extent(-1) <= x.rank() - batch_axes, "the indices {} name more axes than {} has",
          indices, x);
  const Extents extents = first_axes(x, batch_axes + indices.extent(-1));
  Extents strides = dense_strides(extents);
  const Value offsets = emit(Offsets{{extents.begin() + batch_axes, extents.end()},
                                     {strides.begin() + batch_axes, strides.end()},
                                     negative},
                             {indices});
  strides.resize(batch_axes);
  strides.resize(offsets.rank());
  return {plus_positions(offsets, offsets.shape(), strides), static_cast<int>(extents.size())};
}

Selection select_along(Value x, Value indices, int64_t axis, NegativeIndex negative) {
  axis = x.axis(axis);
  require_within(x, indices, axis);
  Extents strides = dense_strides(first_axes(x, indices.rank()));
  const Value offsets =
      emit(Offsets{{x.extent(axis)}, {strides[axis]}, negative}, {unsqueeze(indices, {-1})});
  strides[axis] = 0;
  return {plus_positions(offsets, offsets.shape(), strides), indices.rank()};
}

Value gather(Value x, const Selection& selection) {
  return gather(as_rows(x, selection.axes), selection.offsets, 0);
}

Value scatter(Value x, const Selection& selection, Value updates, Merge merge) {
  const Value result =
      emit(Scatter{merge}, {as_rows(x, selection.axes), selection.offsets, updates});
  return selection.offsets.size() == 0 ? x : reshape(result, x.shape());
}

Types GatherElements::infer(const Values& inputs) const {
  const Value x = inputs[0];
  const Value indices = inputs[1];
  require(indices.rank() == x.rank(), "the indices {} must have the rank of {}", indices, x);
  require(is_integer(indices.dtype()), "the indices {} must be integers", indices);
  require_within(x, indices, axis);
  return {x.type().with_shape(indices.shape())};
}

Values GatherElements::decompose(const Values& inputs) const {
  return {
      gather(inputs[0], select_along(inputs[0], inputs[1], axis, NegativeIndex::counts_from_end))};
}

Value gather_batched(Value x, Value indices, int64_t axis, int64_t batch_axes,
                     NegativeIndex negative) {
  axis = x.axis(axis);
  if (batch_axes < 0) batch_axes += indices.rank();
  require_batch_axes(x, indices, batch_axes, std::min<int64_t>(axis, indices.rank()));
  if (batch_axes == 0) return gather(x, indices, axis, negative);
  Extents rows = first_axes(indices, batch_axes);
  rows.resize(axis, 1);
  rows.push_back(product(indices.shape(), batch_axes, indices.rank()));
  Extents spread = first_axes(x, axis);
  spread.push_back(rows.back());
  Extents shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin() + batch_axes,
               indices.shape().end());
  const Value each = broadcast_to(reshape(indices, std::move(rows)), spread);
  return reshape(gather(x, select_along(x, each, axis, negative)), std::move(shape));
}

Value update_slice(Value x, Value update, Value starts) {
  require(is_integer(starts.dtype()) && starts.size() == x.rank(),
          "the corner {} must be an integer for each axis of {}", starts, x);
  require(std::ranges::equal(update.shape(), x.shape(), std::less_equal()),
          "the update {} does not fit within {}", update, x);
  int axes = x.rank();
  while (axes > 0 && same(update.extent(axes - 1), x.extent(axes - 1))) --axes;
  Extents room(axes);
  for (int axis = 0; axis < axes; ++axis) room[axis] = x.extent(axis) - update.extent(axis);
  const Value wanted = cast(slice(reshape(starts, {x.rank()}), 0, 0, axes), DataType::int64);
  const Value corner =
      minimum(clamp(wanted, 0, infinity), x.graph().extents(DataType::int64, {axes}, room));
  const Extents extents = first_axes(update, axes);
  const Value first = select_tuples(x, corner, 0, NegativeIndex::is_error).offsets;
  const Value offsets = plus_positions(first, extents, dense_strides(first_axes(x, axes)));
  return scatter(x, {broadcast_to(offsets, extents), axes}, update);
}

}  // namespace fuselet
