#include "ops/movement/view.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/odometer.h"
#include "ops/math/shape_arithmetic.h"

namespace fuselet {
namespace {

/// Copies a matrix through a square tile. Both sides of a transposition then go along their lines
/// of the cache, even where the strides would put all of those in one set.
template <int64_t size>
void copy_matrix(const std::byte* from, std::byte* to, const int64_t* extents,
                 const int64_t* strides) {
  constexpr int64_t side = size <= 2 ? 64 : 32;
  const int64_t rows = extents[0];
  const int64_t columns = extents[1];
  if (strides[1] == 1) {
    for (int64_t row = 0; row < rows; ++row)
      std::memcpy(to + row * columns * size, from + row * strides[0] * size, columns * size);
    return;
  }
  const int64_t row_stride = strides[0] * size;
  std::byte tile[side][side * size];
  for (int64_t top = 0; top < rows; top += side) {
    const int64_t height = std::min(side, rows - top);
    for (int64_t left = 0; left < columns; left += side) {
      const int64_t width = std::min(side, columns - left);
      for (int64_t column = 0; column < width; ++column) {
        const std::byte* source = from + top * row_stride + (left + column) * strides[1] * size;
#pragma GCC unroll 4
        for (int64_t row = 0; row < height; ++row)
          std::memcpy(&tile[row][column * size], source + row * row_stride, size);
      }
      for (int64_t row = 0; row < height; ++row)
        std::memcpy(to + ((top + row) * columns + left) * size, tile[row], width * size);
    }
  }
}

auto matrix_copier(size_t size) {
  if (size <= 2) return size == 1 ? copy_matrix<1> : copy_matrix<2>;
  if (size <= 8) return size == 4 ? copy_matrix<4> : copy_matrix<8>;
  return copy_matrix<16>;
}

}  // namespace

Types Reshape::infer(const Values& inputs) const {
  type.validate();
  require(type.bytes() == inputs[0].type().bytes(), "{} cannot be reshaped to {}", inputs[0],
          type.shape);
  return {type};
}

void Reshape::reference(Inputs inputs, Outputs outputs) {
  std::memcpy(outputs[0].data, inputs[0].data, outputs[0].type->bytes());
}

std::optional<Extents> Reshape::fold_extents(const Values& inputs) const {
  return type.dtype == inputs[0].dtype() ? known_elements(inputs[0]) : std::nullopt;
}

Types StridedCopy::infer(const Values& inputs) const {
  require(extents.size() == strides.size() && element_count(extents) == element_count(shape),
          "the loops {} do not fill the shape {}", extents, shape);
  Extent lowest = offset;
  Extent highest = offset;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    Extent& end = strides[axis] < 0 ? lowest : highest;
    end += (extents[axis] - 1) * strides[axis];
  }
  require(element_count(shape) == 0 || (lowest >= 0 && highest < inputs[0].size()),
          "the strides {} reach outside {}", strides, inputs[0]);
  return {inputs[0].type().with_shape(shape)};
}

void StridedCopy::reference(Inputs inputs, Outputs outputs) const {
  Shape loops = extents;
  std::vector<Ints> steps{strides};
  merge_axes(loops, steps, 2);
  const int64_t first = offset;
  const size_t outer = loops.size() - 2;
  const auto size = static_cast<int64_t>(size_of(inputs[0].dtype()));
  const auto copy = matrix_copier(size);
  std::byte* to = outputs[0].data;
  for_each_position({loops.begin(), loops.end() - 2}, [&](const Ints& position) {
    copy(inputs[0].data + (first + offset_of(position, steps[0])) * size, to, &loops[outer],
         &steps[0][outer]);
    to += loops[outer] * loops[outer + 1] * size;
  });
}

bool StridedCopy::transposes(Extent count, Extent rows, Extent columns) const {
  const bool one = same(count, 1) && same(extents, {columns, rows}) && same(strides, {1, columns});
  return same(offset, 0) && (one || (same(extents, {count, columns, rows}) &&
                                     same(strides, {rows * columns, 1, columns})));
}

std::optional<Extents> StridedCopy::strides_of_axes() const {
  Extents result(shape.size(), 1);
  size_t loop = extents.size();
  Extent left = 1;
  Extent stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    while (left == 1) {
      left = extents[--loop];
      stride = strides[loop];
    }
    const std::optional<Extent> rest = divide_exactly(left, shape[axis]);
    if (!rest) return {};
    result[axis] = stride;
    left = *rest;
    stride *= shape[axis];
  }
  return result;
}

Types Transpose::infer(const Values& inputs) const {
  require(std::ranges::is_permutation(order, all_axes(inputs[0].rank())),
          "{} is not an order of the axes of {}", order, inputs[0]);
  return {inputs[0].type().with_shape(permuted(inputs[0].shape(), order))};
}

Values Transpose::decompose(const Values& inputs) const {
  const Extents shape = permuted(inputs[0].shape(), order);
  Extents loops = shape;
  std::vector<Extents> steps{permuted(dense_strides(inputs[0].shape()), order)};
  merge_axes(loops, steps, 0);
  if (loops.size() <= 1) return {reshape(inputs[0], shape)};
  return {emit(StridedCopy{shape, 0, loops, steps[0]}, inputs)};
}

std::optional<Extents> Transpose::fold_extents(const Values& inputs) const {
  return move_extents(*this, inputs, 1);
}

Types Slice::infer(const Values& inputs) const {
  Extents shape = inputs[0].shape();
  const auto inside = [&](Extent index) { return index >= 0 && index < inputs[0].extent(axis); };
  require(count == 0 || (count > 0 && inside(start) && inside(start + (count - 1) * step)),
          "{} indices from {} in steps of {} reach outside axis {} of {}", count, start, step, axis,
          inputs[0]);
  shape[axis] = count;
  return {inputs[0].type().with_shape(std::move(shape))};
}

Values Slice::decompose(const Values& inputs) const {
  Extents shape = inputs[0].shape();
  Extents strides = dense_strides(shape);
  const Extent offset = start * strides[axis];
  shape[axis] = count;
  strides[axis] *= step;
  return {emit(StridedCopy{shape, offset, shape, strides}, inputs)};
}

std::optional<Extents> Slice::fold_extents(const Values& inputs) const {
  return move_extents(*this, inputs, 1);
}

Value behind_reshapes(Value x) {
  while (made_by<Reshape>(x) != nullptr) x = x.producer()->inputs[0];
  return x;
}

Value reinterpret(Value x, const ValueType& type) {
  if (same(x.type(), type)) return x;
  const Reshape op{type};
  if (x.constant() && size_of(type.dtype) <= size_of(x.dtype()) && type.shape.is_fixed()) {
    return x.graph().add_constant(op.infer({x})[0], x.constant());
  }
  return emit(op, {x});
}

Value reshape(Value x, Extents shape) {
  if (const auto open = std::ranges::find(shape, Extent(-1)); open != shape.end()) {
    Extents others = shape;
    others.erase(others.begin() + (open - shape.begin()));
    const Extent rest = element_count(others);
    require(rest > 0 && x.size() % rest == 0, "{} cannot be reshaped to {}", x, shape);
    *open = x.size() / rest;
  }
  return same(shape, x.shape()) ? x : reinterpret(x, x.type().with_shape(std::move(shape)));
}

Value squeeze(Value x, const Ints& axes) {
  Extents shape = x.shape();
  for (const int64_t axis : axes) {
    require(x.extent(axis) == 1, "axis {} of {} cannot be removed: its extent is not 1", axis, x);
    shape[x.axis(axis)] = -1;
  }
  std::erase(shape, -1);
  return reshape(x, std::move(shape));
}

Value unsqueeze(Value x, const Ints& axes) {
  const int64_t rank = x.rank() + std::ssize(axes);
  Extents shape(rank, -1);
  for (const int64_t axis : axes) {
    require(axis >= -rank && axis < rank && shape[(axis + rank) % rank] < 0,
            "the axes {} cannot be added to {}", axes, x);
    shape[(axis + rank) % rank] = 1;
  }
  auto next = x.shape().begin();
  for (Extent& extent : shape) {
    if (extent < 0) extent = *next++;
  }
  return reshape(x, std::move(shape));
}

Value with_rank(Value x, int rank) {
  require(x.rank() <= rank, "{} must have at most {} axes", x, rank);
  return unsqueeze(x, all_axes(rank - x.rank()));
}

Value transpose(Value x, Ints order) {
  for (int64_t& axis : order) axis = x.axis(axis);
  return order == all_axes(x.rank()) ? x : emit(Transpose{std::move(order)}, {x});
}

Value move_axis(Value x, int64_t from, int64_t to) {
  Ints order = all_axes(x.rank());
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, std::move(order));
}

Value slice(Value x, int64_t axis, Extent start, Extent count, int64_t step) {
  if (count == 0 || count == 1) step = 1;
  if (same(count, x.extent(axis)) && same(start, 0) && step == 1) return x;
  return emit(Slice{x.axis(axis), start, count, step}, {x});
}

Value slice_range(Value x, int64_t axis, Extent start, Extent stop, int64_t step) {
  require(step != 0, "a slice cannot have a step of 0");
  const Extent extent = x.extent(axis);
  const Extent lowest = step > 0 ? 0 : -1;
  const auto bound = [&](Extent index) {
    // Files write "to the end" as a huge number, with which no expression could be formed.
    if (index.is_fixed()) index = std::clamp(index.seen(), -max_elements - 1, max_elements);
    return std::clamp(index < 0 ? index + extent : index, lowest, extent + lowest);
  };
  step = std::clamp(step, -max_elements, max_elements);
  const Extent distance = step > 0 ? bound(stop) - bound(start) : bound(start) - bound(stop);
  return slice(x, axis, bound(start), ceil_div(std::max<Extent>(distance, 0), std::abs(step)),
               step);
}

Values split(Value x, int64_t axis, const Extents& sizes) {
  require(std::accumulate(sizes.begin(), sizes.end(), Extent()) == x.extent(axis),
          "the sizes {} do not add up to axis {} of {}", sizes, axis, x);
  Values parts;
  Extent start = 0;
  for (const Extent size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  return parts;
}

Value broadcast_to(Value x, const Extents& shape) {
  Value result = with_rank(x, static_cast<int>(shape.size()));
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (result.extent(axis) == shape[axis]) continue;
    require(result.extent(axis) == 1, "{} does not broadcast to {}", x, shape);
    result = slice(result, axis, 0, shape[axis], 0);
  }
  return result;
}

Ints all_axes(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Ints inverse(const Ints& order) {
  Ints undone(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis)
    undone[order[axis]] = static_cast<int64_t>(axis);
  return undone;
}

}  // namespace fuselet
