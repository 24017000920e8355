// Operators that read a shape, make a tensor of one, or give the same elements another.
#include <algorithm>
#include "import/tflite/table.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

Value integers(const Operation& op, const Extents& elements) {
  return op.graph().extents(op.output().dtype, {std::ssize(elements)}, elements);
}

/// Where the tensor is empty, the extent -1 is what the extents other than 0 leave.
Value reshape_as_litert(Value x, Extents shape) {
  if (std::ranges::count(shape, Extent(-1)) != 1 || std::ranges::count(shape, Extent(0)) == 0)
    return reshape(x, std::move(shape));
  const auto filled_size = [](Extents extents) {
    std::erase_if(extents, [](Extent extent) { return extent <= 0; });
    return element_count(extents);
  };
  *std::ranges::find(shape, Extent(-1)) = filled_size(x.shape()) / filled_size(shape);
  return reshape(x, std::move(shape));
}

/// The shape is an operand if that is a vector, and an option otherwise.
Value reshaped(const Operation& op) {
  const auto stated = op.option(&schema::ReshapeOptionsT::shape);
  if (op.has(1) && op[1].rank() == 1) return reshape_as_litert(op[0], op[1].elements());
  const Extents shape(stated.begin(), stated.end());
  // Early converters wrote a scalar's shape as [0].
  return reshape_as_litert(op[0], shape == Extents{0} ? Extents{} : shape);
}

Value squeezed(const Operation& op) {
  const auto axes = op.option(&schema::SqueezeOptionsT::axes);
  if (!axes.empty()) return squeeze(op[0], {axes.begin(), axes.end()});
  Extents shape = op[0].shape();
  std::erase(shape, Extent(1));
  return reshape(op[0], std::move(shape));
}

/// A wider type takes the place of the last axis, and a narrower one adds such an axis.
Value bitcast(const Operation& op) {
  const DataType dtype = op.output().dtype;
  const auto from = static_cast<int64_t>(size_of(op[0].dtype()));
  const auto to = static_cast<int64_t>(size_of(dtype));
  Extents shape = op[0].shape();
  if (from > to) shape.push_back(from / to);
  if (from < to) {
    require(op[0].extent(-1) == to / from, "the last axis of {} must fill one {}", op[0], dtype);
    shape.pop_back();
  }
  return reinterpret(op[0], {dtype, std::move(shape)});
}

/// An index outside the depth, also a negative one, gives a row that is all "off".
Value one_hot(const Operation& op) {
  const int64_t axis = op.option(&schema::OneHotOptionsT::axis);
  const Value indices = unsqueeze(cast(op[0], DataType::int64), {axis});
  const Value positions = iota(op.graph(), op[1].element(), op[0].rank() - indices.axis(axis));
  return select(equal(indices, positions), reshape(op[2], {}), reshape(op[3], {}));
}

constexpr Rule shape_table[] = {
    {"BITCAST", bitcast},
    {"BROADCAST_ARGS",
     [](const Operation& op) {
       return integers(op, broadcast_shapes(op[0].elements(), op[1].elements()));
     }},
    {"BROADCAST_TO", [](const Operation& op) { return broadcast_to(op[0], op[1].elements()); }},
    {"EXPAND_DIMS", [](const Operation& op) { return unsqueeze(op[0], {op[1].integer()}); }},
    {"FILL",
     [](const Operation& op) { return broadcast_to(reshape(op[1], {}), op[0].elements()); }},
    {"ONE_HOT", one_hot},
    {"RANGE", [](const Operation& op) { return range(op[0], op[1], op[2]); }},
    {"RANK", [](const Operation& op) { return op.graph().scalar(DataType::int32, op[0].rank()); }},
    {"RESHAPE", reshaped},
    {"SHAPE", [](const Operation& op) { return integers(op, op[0].shape()); }},
    {"SQUEEZE", squeezed},
    {"TRANSPOSE", [](const Operation& op) { return transpose(op[0], op[1].ints()); }},
    {"ZEROS_LIKE", [](const Operation& op) { return broadcast_to(op.zero(), op[0].shape()); }},
};

}  // namespace

std::span<const Rule> shape_rules() { return shape_table; }

}  // namespace fuselet::tflite
