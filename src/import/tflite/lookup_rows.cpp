// Operators that look their input up in a table.
#include <algorithm>
#include <bit>

#include "import/tflite/rows.h"
#include "import/tflite/weights.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/hashing.h"
#include "ops/indexing.h"
#include "ops/positions.h"
#include "ops/quantize.h"
#include "ops/view.h"

namespace fuselet::tflite {
namespace {

Value rows_of(Value table, Value ids) {
  return gather(table, select_tuples(table, unsqueeze(ids, {-1}), 0, NegativeIndex::is_error));
}

/// A vector's elements along the first of `rank` axes.
Value per_row(Value vector, int rank) {
  Shape shape(rank, 1);
  shape[0] = vector.size();
  return reshape(vector, std::move(shape));
}

/// Only the rows that are looked up are dequantised.
Value embedding(const Operation& op) {
  const Value ids = op[0];
  if (op[1].dtype() == op.declared().output().dtype) return rows_of(op[1], ids);
  Weights table = Weights::of(op, 1);
  const Value stored = rows_of(table.stored, ids);
  auto& [scales, zero_points, axis] = table.quantization;
  if (scales.size() <= 1 || axis != 0) {
    if (axis != 0) axis += ids.rank() - 1;
    return Weights{stored, table.quantization}.real();
  }
  const auto parameter = [&](DataType dtype, const auto& all) {
    const Value column =
        op.graph().constant(dtype, {std::ssize(all)}, std::vector<double>(all.begin(), all.end()));
    return rows_of(per_row(column, table.stored.rank()), ids);
  };
  return dequantize(stored, parameter(DataType::float32, scales),
                    parameter(stored.dtype(), zero_points));
}

/// (ids, indices, dense shape, weights, table): weighted rows, joined along the last sparse axis.
Value sparse_embedding(const Operation& op) {
  Shape shape = op[2].ints();
  require(!shape.empty() && op[1].shape() == Shape{op[0].size(), std::ssize(shape)},
          "the indices {} must place each of the ids {} in the shape {}", op[1], op[0], shape);
  shape.pop_back();
  const int64_t bags = element_count(shape);
  const Value bag = emit(Offsets{shape, dense_strides(shape), NegativeIndex::is_error},
                         {slice(op[1], 1, 0, std::ssize(shape))});
  const auto total = [&](Value x) { return reduce_segments(Reduction::sum, x, bag, bags); };
  const Value rows = rows_of(op[4], op[0]);
  const Value weights = per_row(op[3], op[4].rank());
  Value sums = total(rows * weights);

  using enum schema::Combiner;
  if (const auto combiner = op.options<schema::SparseLookupOptions>().combiner(); combiner != sum) {
    require(combiner == mean || combiner == root_of_squares, "there is no combiner {}",
            static_cast<int>(combiner));
    const Value divisor =
        combiner == mean ? total(weights) : compute(ScalarOp::sqrt, {total(weights * weights)});
    sums = select(equal(divisor, scalar_like(divisor, 0)), sums, sums / divisor);
  }
  shape.insert(shape.end(), rows.shape().begin() + 1, rows.shape().end());
  return reshape(sums, std::move(shape));
}

/// How many elements of an ascending vector are not above each element of `x`: a binary search.
Value count_up_to(Value sorted, Value x) {
  Value count = broadcast_to(x.graph().scalar(DataType::int32, 0), x.shape());
  const Value all = scalar_like(count, static_cast<double>(sorted.size()));
  for (auto step = std::bit_floor<uint64_t>(sorted.size()); step > 0; step /= 2) {
    const Value more = minimum(count + static_cast<double>(step), all);
    count = select(less(x, gather(sorted, more - 1, 0)), count, more);
  }
  return count;
}

Value bucketize(const Operation& op) {
  const auto bounds = numbers<double>(op.options<schema::BucketizeOptions>().boundaries());
  require(std::ranges::is_sorted(bounds), "the boundaries are not in ascending order");
  const DataType dtype = op[0].dtype() == DataType::float64 ? DataType::float64 : DataType::float32;
  return count_up_to(op.graph().constant(dtype, {std::ssize(bounds)}, bounds), cast(op[0], dtype));
}

/// (wanted, ascending keys, rows) -> (the rows, or zeros where there is no such key; the hits).
Values hashtable_lookup(const Operation& op) {
  require(op[1].shape() == Shape{op[2].extent(0)}, "{} must have a key for each row of {}", op[1],
          op[2]);
  const Value at = clamp(count_up_to(op[1], op[0]) - 1, 0, infinity);
  const Value hits = equal(gather(op[1], at, 0), op[0]);
  return {select(per_row(hits, op[2].rank()), gather(op[2], at, 0), scalar_like(op[2], 0)),
          cast(hits, DataType::uint8)};
}

/// (seeds [functions, bits], items, weights) -> every bit, or each function's bucket among all.
Value project(const Operation& op) {
  const Value seeds = op[0];
  require(seeds.rank() == 2 && seeds.extent(1) <= 32, "the seeds {} must be rows of at most 32",
          seeds);
  const Value signs = emit(HashSigns{}, {seeds, op[1], op.has(2) ? op[2] : Value{}});
  const auto kind = op.options<schema::ProjectionOptions>().kind();
  if (kind == schema::Projection::dense) return reshape(signs, {signs.size()});
  require(kind == schema::Projection::sparse, "there is no projection {}", static_cast<int>(kind));
  Ints places;
  for (int64_t bit = seeds.extent(1); bit-- > 0;) places.push_back(int64_t{1} << bit);
  const Value buckets =
      reduce(Reduction::sum,
             signs * op.graph().constant(DataType::int32, {seeds.extent(1)}, places), {1}, false);
  const Value functions = cast(iota(op.graph(), seeds.extent(0)), DataType::int32);
  return buckets +
         functions * op.graph().constant(DataType::int32, {}, Ints{int64_t{1} << seeds.extent(1)});
}

constexpr Row lookup_table[] = {
    {"BUCKETIZE", bucketize},
    {"EMBEDDING_LOOKUP", embedding},
    {"EMBEDDING_LOOKUP_SPARSE", sparse_embedding},
    {"HASHTABLE_LOOKUP", hashtable_lookup},
    {"LSH_PROJECTION", project},
};

}  // namespace

std::span<const Row> lookup_rows() { return lookup_table; }

}  // namespace fuselet::tflite
