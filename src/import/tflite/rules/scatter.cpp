// Gathers and scatters whose indices run along several axes, and reductions by segment.
#include "import/tflite/table.h"
#include "ops/math/elementwise.h"
#include "ops/movement/indexing.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

Selection tuples(Value x, Value indices) {
  return select_tuples(x, indices, 0, NegativeIndex::is_error);
}

/// Adds the updates to zeros.
Value scatter_nd(const Operation& op) {
  const Value updates = op.real(1);
  const Value zeros = broadcast_to(scalar_like(updates, 0), op[2].elements());
  return scatter(zeros, tuples(zeros, op[0]), updates, Reduction::sum);
}

/// Takes indices, a shape, their values or one for all, and the value of all other elements.
Value sparse_to_dense(const Operation& op) {
  const Value dense = broadcast_to(reshape(op[3], {}), op[1].elements());
  const Value indices = op[0].rank() < 2 ? reshape(op[0], {op[0].size(), 1}) : op[0];
  return scatter(dense, tuples(dense, indices), broadcast_to(op[2], {indices.extent(0)}));
}

/// The least and the greatest id.
Values id_range(const Operation& op) {
  require(is_integer(op[1].dtype()), "the ids {} must be integers", op[1]);
  const Value ids = reshape(op[1], {op[1].size()});
  return {reduce(Reduction::min, ids, {0}, false), reduce(Reduction::max, ids, {0}, false)};
}

Value segment_sum(const Operation& op) {
  const int64_t least = op.prelude_result(0).integer();
  const int64_t greatest = op.prelude_result(1).integer();
  require(least >= 0, "the segment id {} is negative", least);
  return reduce_segments(Reduction::sum, op.real(0), op[1],
                         op[1].size() == 0 ? 0 : checked_add(greatest, 1));
}

template <Reduction kind>
Value unsorted_segments(const Operation& op) {
  return reduce_segments(kind, op.real(0), op[1], op[2].integer());
}

constexpr Rule scatter_table[] = {
    {"DYNAMIC_UPDATE_SLICE", [](const Operation& op) { return update_slice(op[0], op[1], op[2]); }},
    {"GATHER_ND", [](const Operation& op) { return gather(op[0], tuples(op[0], op[1])); }},
    {"SCATTER_ND", scatter_nd},
    {.name = "SEGMENT_SUM", .lower = segment_sum, .prelude = {2, id_range}},
    {"SPARSE_TO_DENSE", sparse_to_dense},
    {"UNSORTED_SEGMENT_MAX", unsorted_segments<Reduction::max>},
    {"UNSORTED_SEGMENT_MIN", unsorted_segments<Reduction::min>},
    {"UNSORTED_SEGMENT_PROD", unsorted_segments<Reduction::product>},
    {"UNSORTED_SEGMENT_SUM", unsorted_segments<Reduction::sum>},
};

}  // namespace

std::span<const Rule> scatter_rules() { return scatter_table; }

}  // namespace fuselet::tflite
