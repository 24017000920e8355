#include "ops/movement/tensor_list.h"

#include <algorithm>
#include <numeric>

#include "graph/extent_list.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/indexing.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

/// The elements of all its inputs as one vector. Until a plan must store that, it only remembers
/// the inputs.
struct Flatten {
  static constexpr std::string_view name = "Flatten";

  [[nodiscard]] static Types infer(const Values& inputs) {
    Extent size = 0;
    for (const Value part : inputs) {
      require(part.dtype() == inputs[0].dtype(), "{} and {} differ in type", inputs[0], part);
      size += part.size();
    }
    return {{inputs[0].dtype(), {size}}};
  }
  [[nodiscard]] static Values decompose(const Values& inputs) {
    Values vectors;
    for (const Value part : inputs) vectors.push_back(reshape(part, {part.size()}));
    return {concat(std::move(vectors), 0)};
  }
};

/// Null unless the list's tensors are values of this graph.
const Values* known_parts(const TensorList& list) {
  return made_by<Flatten>(list.elements) != nullptr ? &list.elements.producer()->inputs : nullptr;
}

/// The elements, for a list that its parts no longer describe.
Value stored_elements(const TensorList& list) {
  const Values* known = known_parts(list);
  return known != nullptr ? Flatten::decompose(*known)[0] : list.elements;
}

Extents table_row(Extent offset, const Extents& shape) {
  require(std::ssize(shape) <= TensorList::most_axes,
          "a tensor in a sequence may have at most {} axes, not {}", TensorList::most_axes,
          shape.size());
  Extents row{offset, shape.size()};
  row.insert(row.end(), shape.begin(), shape.end());
  row.resize(TensorList::columns);
  return row;
}

template <class Row>
auto extents_in(const Row& row) {
  require(std::ssize(row) >= TensorList::columns && row[1] >= 0 && row[1] <= TensorList::most_axes,
          "the sequence is damaged");
  return std::span(row).subspan(2, int64_t{row[1]});
}

Extents shape_in(const Extents& row) {
  const auto extents = extents_in(row);
  return {extents.begin(), extents.end()};
}

Value as_vector(Graph& graph, const Extents& elements) {
  return graph.extents(DataType::int64, {std::ssize(elements)}, elements);
}

Value used_rows(const TensorList& list) {
  return slice(list.table, 0, 0, list.sizes.elements()[0]);
}

/// `whole` with `more` after its first `used` rows. Doubling the room keeps a long series linear.
Value appended(Value whole, Extent used, Value more) {
  if (more.extent(0) == 0) return whole;
  const Extent needed = used + more.extent(0);
  Extents corner(whole.rank());
  if (needed <= whole.extent(0)) {
    corner[0] = used;
    return update_slice(whole, more, as_vector(whole.graph(), corner));
  }
  corner[0] = needed;
  return pad(concat({slice(whole, 0, 0, used), more}, 0), Extents(whole.rank()), corner);
}

/// Counted from the front. It may be as large as `last`.
Extent checked_position(Value position, Extent length, Extent last) {
  const Extent at = position ? position.element() : last;
  require(at >= -length && at <= last && last >= 0,
          "the position {} is outside a sequence of {} tensors", at, length);
  return at < 0 ? at + length : at;
}

}  // namespace

TensorList TensorList::stored_in(Value elements, Value table, Value sizes) {
  const TensorList list{elements, table, sizes};
  require(elements.rank() == 1 && table.dtype() == DataType::int64 && table.rank() == 2 &&
              table.extent(1) == columns && same(sizes.type(), TensorType{DataType::int64, {2}}),
          "the sequence is damaged");
  const Values* known = known_parts(list);
  require(known == nullptr || sizes.elements()[0] == std::ssize(*known), "the sequence is damaged");
  return list;
}

TensorList TensorList::empty(Graph& graph, DataType dtype) {
  return {graph.constant(dtype, {0}, Ints{}), graph.constant(DataType::int64, {0, columns}, Ints{}),
          as_vector(graph, {0, 0})};
}

TensorList TensorList::of(const Values& parts) {
  const Value elements = emit(Flatten{}, parts);
  Extents table;
  Extent offset = 0;
  for (const Value part : parts) {
    std::ranges::copy(table_row(offset, part.shape()), std::back_inserter(table));
    offset += part.size();
  }
  Graph& graph = elements.graph();
  return {elements, graph.extents(DataType::int64, {std::ssize(parts), columns}, std::move(table)),
          as_vector(graph, {parts.size(), offset})};
}

TensorList TensorList::of_slices(Value x, int64_t axis, bool keeps_axis) {
  Graph& graph = x.graph();
  const Extent count = x.extent(axis);
  Extents shape = x.shape();
  shape[x.axis(axis)] = 1;
  if (!keeps_axis) shape.erase(shape.begin() + x.axis(axis));
  // A node for each would pin an open count, and make the plan of a large one slow.
  constexpr int64_t most_nodes = 1024;
  if (count.is_fixed() && count > 0 && count <= most_nodes) {
    Values parts = split(x, axis, Extents(count, 1));
    for (Value& part : parts) part = reshape(part, shape);
    return of(parts);
  }
  Extents step(columns);
  step[0] = element_count(shape);
  return {reshape(move_axis(x, axis, 0), {x.size()}),
          iota(graph, count, 1) * as_vector(graph, step) + as_vector(graph, table_row(0, shape)),
          as_vector(graph, {count, x.size()})};
}

Value TensorList::length() const { return reshape(slice(sizes, 0, 0, 1), {}); }

TensorList TensorList::with(Value element, Value position) const {
  require(element.dtype() == elements.dtype(), "{} cannot join a sequence of {}", element,
          elements.dtype());
  const Extents used = sizes.elements();
  const Extent at = checked_position(position, used[0], used[0]);
  // A list that is built one by one would take quadratic time to plan.
  constexpr int64_t most_known = 256;
  if (const Values* known = known_parts(*this);
      known != nullptr && at.is_fixed() && used[0] < most_known) {
    Values parts = *known;
    parts.insert(parts.begin() + int64_t{at}, element);
    return of(parts);
  }
  if (same(used[0], 0) && table.constant()) return of({element});
  Graph& graph = element.graph();
  const Value row = unsqueeze(as_vector(graph, table_row(used[1], element.shape())), {0});
  return {appended(stored_elements(*this), used[1], reshape(element, {element.size()})),
          at == used[0]
              ? appended(table, at, row)
              : concat({slice(table, 0, 0, at), row, slice(table, 0, at, used[0] - at)}, 0),
          as_vector(graph, {used[0] + 1, used[1] + element.size()})};
}

TensorList TensorList::without(Value position) const {
  const Extents used = sizes.elements();
  const Extent last = used[0] - 1;
  const Extent at = checked_position(position, used[0], last);
  if (const Values* known = known_parts(*this); known != nullptr && at.is_fixed()) {
    Values parts = *known;
    parts.erase(parts.begin() + int64_t{at});
    return parts.empty() ? empty(elements.graph(), elements.dtype()) : of(parts);
  }
  return {
      stored_elements(*this),
      at == last ? table : concat({slice(table, 0, 0, at), slice(table, 0, at + 1, last - at)}, 0),
      as_vector(elements.graph(), {last, used[1]})};
}

Value TensorList::row_at(Value position) const {
  require(static_cast<bool>(position), "the position is missing");
  const Extent length = sizes.elements()[0];
  return reshape(slice(table, 0, checked_position(position, length, length - 1), 1), {columns});
}

Value TensorList::at(Value position, Value row) const {
  if (const Values* known = known_parts(*this); known != nullptr && position.element().is_fixed())
    return (*known)[checked_position(position, known->size(), known->size() - 1)];
  const Extents numbers = row.elements();
  const Extents shape = shape_in(numbers);
  return reshape(slice(elements, 0, numbers[0], element_count(shape)), shape);
}

Value TensorList::joined_row(int64_t axis, bool is_new_axis) const {
  const Value rows = used_rows(*this);
  require(rows.extent(0) > 0, "an empty sequence cannot be joined");
  const Value first = slice(rows, 0, 0, 1);
  if (is_new_axis) return first;
  Value axes = iota(rows.graph(), most_axes);
  if (axis < 0) axes = axes - slice(first, 1, 1, 1);
  const Value extents = slice(rows, 1, 2, most_axes);
  return concat({slice(first, 1, 0, 2),
                 select(equal(axes, scalar_like(axes, Extent(axis))),
                        reduce(Reduction::sum, extents, {0}, true), slice(extents, 0, 0, 1))},
                1);
}

Value TensorList::joined(int64_t axis, bool is_new_axis, Value row) const {
  if (const Values* known = known_parts(*this))
    return is_new_axis ? stack(*known, axis) : concat(*known, axis);
  Extents shape = shape_in(row.elements());
  const Value rows = used_rows(*this);
  const int64_t rank = std::ssize(shape) + (is_new_axis ? 1 : 0);
  require(axis >= -rank && axis < rank, "the result has {} axes, and so no axis {}", rank, axis);
  if (axis < 0) axis += rank;
  if (is_new_axis) shape.insert(shape.begin() + axis, rows.extent(0));
  return emit(JoinList{std::move(shape), static_cast<int>(axis), is_new_axis}, {elements, rows});
}

void JoinList::reference(Inputs inputs, Outputs outputs) const {
  const size_t size = size_of(inputs[0].dtype());
  join({inputs[0].data, static_cast<size_t>(inputs[0].size()) * size}, static_cast<int64_t>(size),
       inputs[1].read<int64_t>(), outputs[0].shape(), outputs[0].data);
}

void JoinList::join(std::span<const std::byte> elements, int64_t element_size,
                    std::span<const int64_t> rows, std::span<const int64_t> result,
                    std::byte* to) const {
  const auto before = result.first(axis);
  const auto after = result.subspan(axis + 1);
  const int64_t outer =
      std::accumulate(before.begin(), before.end(), int64_t{1}, std::multiplies());
  const int64_t inner =
      std::accumulate(after.begin(), after.end(), element_size, std::multiplies());
  const int64_t stored = std::ssize(elements) / element_size;
  int64_t room = result[axis];
  for (int64_t index = 0; !rows.empty(); ++index, rows = rows.subspan(TensorList::columns)) {
    const auto own = extents_in(rows);
    require(own.size() + (is_new_axis ? 1 : 0) == result.size() &&
                std::ranges::equal(own.first(axis), before) &&
                std::ranges::equal(own.last(after.size()), after),
            "tensor {} of the sequence has a shape that does not fit the first one's", index);
    const int64_t extent = is_new_axis ? 1 : own[axis];
    require(extent >= 0 && extent <= room && rows[0] >= 0 &&
                rows[0] <= stored - outer * extent * inner / element_size,
            "the sequence is damaged");
    room -= extent;
    const int64_t length = extent * inner;
    for (int64_t i = 0; i < outer; ++i)
      std::copy_n(elements.data() + rows[0] * element_size + i * length, length,
                  to + i * result[axis] * inner);
    to += length;
  }
}

}  // namespace fuselet
