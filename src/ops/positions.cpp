#include "ops/positions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/elementwise.h"
#include "ops/view.h"

namespace fuselet {
namespace {

int64_t range_length(Value start, Value limit, Value delta, RangeCount count) {
  require(limit.dtype() == start.dtype() && delta.dtype() == start.dtype(),
          "the start {}, the limit {} and the delta {} must be of one type", start, limit, delta);
  require(delta.real() != 0, "a range cannot have a delta of 0");
  if (is_float(start.dtype())) {
    double steps = (limit.real() - start.real()) / delta.real();
    if (count == RangeCount::own_precision && start.dtype() != DataType::float64) {
      steps = static_cast<float>(steps);
    }
    require(steps <= max_elements, "a range of {} elements is too long", steps);
    return static_cast<int64_t>(std::ceil(std::max(steps, 0.0)));
  }
  const int64_t direction = delta.integer() < 0 ? -1 : 1;
  const int64_t distance = checked_add(checked_mul(limit.integer(), direction),
                                       checked_mul(start.integer(), -direction));
  return ceil_div(std::max<int64_t>(distance, 0), checked_mul(delta.integer(), direction));
}

}  // namespace

Value iota(Graph& graph, int64_t count, int trailing) {
  Shape shape(trailing + 1, 1);
  shape[0] = count;
  require_memory(static_cast<int64_t>(byte_count(DataType::int64, shape)));
  Ints elements(count);
  std::iota(elements.begin(), elements.end(), int64_t{0});
  return graph.constant(DataType::int64, std::move(shape), elements);
}

Value range(Value start, Value limit, Value delta, RangeCount count) {
  const Value steps = iota(start.graph(), range_length(start, limit, delta, count));
  return cast(steps, start.dtype()) * reshape(delta, {}) + reshape(start, {});
}

Value position_of(Reduction kind, Value x, int64_t axis, bool last_of_equals) {
  const int64_t extent = x.extent(axis);
  require(extent > 0, "axis {} of {} has no elements to choose from", axis, x);
  // Backends are quickest on floats, which count exactly this far.
  const Value indices = cast(iota(x.graph(), extent, x.rank() - 1 - x.axis(axis)),
                             extent <= 1 << 24 ? DataType::float32 : DataType::int64);
  const Value none = scalar_like(indices, last_of_equals ? -1 : static_cast<double>(extent));
  Value hits = select(equal(x, reduce(kind, x, {axis}, true)), indices, none);
  if (is_float(x.dtype())) hits = select(equal(x, x), hits, indices);
  return cast(reduce(last_of_equals ? Reduction::max : Reduction::min, hits, {axis}, true),
              DataType::int64);
}

}  // namespace fuselet
