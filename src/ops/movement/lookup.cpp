#include "ops/movement/lookup.h"

#include <bit>

#include "ops/math/elementwise.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/view.h"

namespace fuselet {

Value rows_of(Value table, Value ids) {
  return gather(table, select_tuples(table, unsqueeze(ids, {-1}), 0, NegativeIndex::is_error));
}

Value per_row(Value vector, int rank) {
  Extents shape(rank, 1);
  shape[0] = vector.size();
  return reshape(vector, std::move(shape));
}

Value count_up_to(Value sorted, Value x) {
  Value count = broadcast_to(x.graph().scalar(DataType::int32, 0), x.shape());
  const Value all = scalar_like(count, static_cast<double>(sorted.size()));
  for (auto step = std::bit_floor<uint64_t>(sorted.size()); step > 0; step /= 2) {
    const Value more = minimum(count + static_cast<double>(step), all);
    count = select(less(x, gather(sorted, more - 1, 0)), count, more);
  }
  return count;
}

Values look_up(Value wanted, Value keys, Value rows) {
  require(wanted.rank() == 1, "the keys to look up {} must be a vector", wanted);
  require(keys.shape() == Shape{rows.extent(0)}, "{} must have a key for each row of {}", keys,
          rows);
  const Value at = clamp(count_up_to(keys, wanted) - 1, 0, infinity);
  const Value hits = equal(gather(keys, at, 0), wanted);
  return {select(per_row(hits, rows.rank()), gather(rows, at, 0), scalar_like(rows, 0)),
          cast(hits, DataType::uint8)};
}

}  // namespace fuselet
