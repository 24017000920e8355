#include "ops/math/positions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/math/elementwise.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

Extent range_length(Value start, Value limit, Value delta, RangeCount count) {
  require(limit.dtype() == start.dtype() && delta.dtype() == start.dtype(),
          "the start {}, the limit {} and the delta {} must be of one type", start, limit, delta);
  require(delta.real() != 0, "a range cannot have a delta of 0");
  // Exporters also count positions in floats, which are exact while they are whole.
  const auto is_whole = [](Value x) { return known_elements(x).has_value(); };
  const bool counts_extents =
      made_by<ExtentList>(start) != nullptr || made_by<ExtentList>(limit) != nullptr;
  if (is_float(start.dtype()) &&
      !(counts_extents && is_whole(start) && is_whole(limit) && delta.real() == 1)) {
    double steps = (limit.real() - start.real()) / delta.real();
    if (count == RangeCount::own_precision && start.dtype() != DataType::float64) {
      steps = static_cast<float>(steps);
    }
    require(steps <= max_elements, "a range of {} elements is too long", steps);
    return static_cast<int64_t>(std::ceil(std::max(steps, 0.0)));
  }
  const int64_t direction = delta.integer() < 0 ? -1 : 1;
  const Extent distance = (limit.element() - start.element()) * direction;
  return ceil_div(std::max<Extent>(distance, 0), checked_mul(delta.integer(), direction));
}

}  // namespace

void Iota::reference(Inputs /*inputs*/, Outputs outputs) {
  std::iota(outputs[0].as<int64_t>(), outputs[0].as<int64_t>() + outputs[0].size(), int64_t{0});
}

Value iota(Graph& graph, Extent count, int trailing) {
  Extents shape(trailing + 1, 1);
  shape[0] = count;
  require_memory(static_cast<int64_t>(byte_count(DataType::int64, shape.seen())));
  return reshape(graph.add(Iota{count}, {})[0], std::move(shape));
}

Value range(Value start, Value limit, Value delta, RangeCount count) {
  const Value steps = iota(start.graph(), range_length(start, limit, delta, count));
  return cast(steps, start.dtype()) * reshape(delta, {}) + reshape(start, {});
}

Value position_of(Reduction kind, Value x, int64_t axis, bool last_of_equals) {
  return emit(FindExtreme{kind, x.axis(axis), last_of_equals}, {x});
}

Types FindExtreme::infer(const Values& inputs) const {
  Extents shape = inputs[0].shape();
  require(shape[axis] > 0, "axis {} of {} has no elements to choose from", axis, inputs[0]);
  shape[axis] = 1;
  return {{DataType::int64, std::move(shape)}};
}

Values FindExtreme::decompose(const Values& inputs) const {
  const Value x = inputs[0];
  const Extent extent = x.extent(axis);
  // Backends are quickest on floats, which count exactly this far.
  const Value indices = cast(iota(x.graph(), extent, x.rank() - 1 - x.axis(axis)),
                             extent <= 1 << 24 ? DataType::float32 : DataType::int64);
  const Value none = scalar_like(indices, last_of_equals ? Extent(-1) : extent);
  Value hits = select(equal(x, reduce(kind, x, {axis}, true)), indices, none);
  if (is_float(x.dtype())) hits = select(equal(x, x), hits, indices);
  return {cast(reduce(last_of_equals ? Reduction::max : Reduction::min, hits, {axis}, true),
               DataType::int64)};
}

}  // namespace fuselet
