// Operators that look their input up in a table.
#include <algorithm>

#include "import/common/weights.h"
#include "import/tflite/table.h"
#include "ops/math/elementwise.h"
#include "ops/math/hashing.h"
#include "ops/movement/indexing.h"
#include "ops/movement/lookup.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet::tflite {
namespace {

/// Only the rows that are looked up are dequantised.
Value embedding(const Operation& op) {
  const Value ids = op[0];
  if (op[1].dtype() == op.output().dtype) return rows_of(op[1], ids);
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
  if (const auto combiner = op.option(&schema::SparseLookupOptionsT::combiner); combiner != sum) {
    require(combiner == mean || combiner == root_of_squares, "there is no combiner {}",
            static_cast<int>(combiner));
    const Value divisor =
        combiner == mean ? total(weights) : compute(ScalarOp::sqrt, {total(weights * weights)});
    sums = select(equal(divisor, scalar_like(divisor, 0)), sums, sums / divisor);
  }
  shape.insert(shape.end(), rows.shape().begin() + 1, rows.shape().end());
  return reshape(sums, shape);
}

Value bucketize(const Operation& op) {
  const auto stated = op.option(&schema::BucketizeOptionsT::boundaries);
  const std::vector<double> bounds(stated.begin(), stated.end());
  require(std::ranges::is_sorted(bounds), "the boundaries are not in ascending order");
  const DataType dtype = op[0].dtype() == DataType::float64 ? DataType::float64 : DataType::float32;
  return count_up_to(op.graph().constant(dtype, {std::ssize(bounds)}, bounds), cast(op[0], dtype));
}

/// (seeds, items, weights) -> every bit, or each function's bucket among all.
Value project(const Operation& op) {
  const Value bits = hash_bits(op[0], op[1], op.has(2) ? op[2] : Value{});
  const auto kind = op.option(&schema::ProjectionOptionsT::kind);
  if (kind == schema::Projection::dense) return reshape(bits, {bits.size()});
  require(kind == schema::Projection::sparse, "there is no projection {}", static_cast<int>(kind));
  return hash_buckets(bits, true);
}

constexpr Rule lookup_table[] = {
    {"BUCKETIZE", bucketize},
    {"EMBEDDING_LOOKUP", embedding},
    {"EMBEDDING_LOOKUP_SPARSE", sparse_embedding},
    {"HASHTABLE_LOOKUP", [](const Operation& op) { return look_up(op[0], op[1], op[2]); }},
    {"LSH_PROJECTION", project},
};

}  // namespace

std::span<const Rule> lookup_rules() { return lookup_table; }

}  // namespace fuselet::tflite
