#include "ops/sequence/cache.h"

#include <algorithm>

#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"

namespace fuselet {

Types ReadCache::infer(const Values& inputs) const {
  Extents shape = inputs[0].shape();
  require(length >= 0 && length <= shape[axis], "the cache {} does not hold {} tokens", inputs[0],
          length);
  shape[axis] = length;
  return {{dtype, std::move(shape)}};
}

Values ReadCache::decompose(const Values& inputs) const {
  return {cast(slice(inputs[0], axis, 0, length), dtype)};
}

Types AppendTokens::infer(const Values& inputs) const {
  const Value fresh = inputs[0];
  const Value starts = inputs[1];
  const Value past = inputs[2];
  require(starts.dtype() == DataType::int64 &&
              (starts.size() == 1 || (axis > 0 && starts.size() == fresh.extent(0))),
          "the starts {} do not fit {}", starts, fresh);
  require(fresh.extent(axis) <= length, "{} has more than {} tokens", fresh, length);
  Extents shape = fresh.shape();
  if (past) shape[axis] = past.extent(axis);
  require(!past || past.shape() == shape, "the new tokens {} do not fit the past {}", fresh, past);
  shape[axis] = length;
  return {{(past ? past : fresh).dtype(), std::move(shape)}};
}

Values AppendTokens::decompose(const Values& inputs) const {
  const Value past = inputs[2];
  const Value fresh = past ? cast(inputs[0], past.dtype()) : inputs[0];
  Graph& graph = fresh.graph();
  const Extent held = past ? past.extent(axis) : Extent();
  const Extent tokens = fresh.extent(axis);
  const Extent batch = inputs[1].size();
  const Extent heads = product(fresh.shape(), 0, axis);
  const Extent size = product(fresh.shape(), axis + 1, fresh.rank());

  // Each token of the result is a row of the past, the fresh tokens and one token of zeros.
  Extents after(fresh.rank());
  after[axis] = 1;
  const Value all = pad(past ? concat({past, fresh}, axis) : fresh, Ints(fresh.rank()), after);
  const Value starts = at_most(reshape(inputs[1], {batch, 1, 1}), std::min(held, length - tokens));
  const Value positions = iota(graph, length);
  const Value later = is_cache ? positions : scalar_like(positions, held + tokens);
  const Value rows =
      select(less(positions, starts), positions,
             select(less(positions, starts + tokens), positions - starts + held, later));
  const Value head_starts = reshape(iota(graph, heads), {batch, -1, 1}) * all.extent(axis);
  const Value gathered =
      gather(reshape(all, {heads * all.extent(axis), size}), head_starts + rows, 0);
  return {reshape(gathered, infer(inputs)[0].shape)};
}

Value at_most(Value numbers, Extent most) {
  return gather(iota(numbers.graph(), most + 1), numbers, 0, NegativeIndex::is_error);
}

}  // namespace fuselet
