// Operators that rank, count or filter elements.
#include "import/tflite/table.h"
#include "ops/math/counting.h"
#include "ops/math/elementwise.h"
#include "ops/math/sorting.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

Values top_k(const Operation& op) {
  return op.graph().add(TopK{op[1].integer(), true, op.output(1).dtype}, {op[0]});
}

Value cumulative_sum(const Operation& op) {
  using Options = schema::CumsumOptionsT;
  return emit(Accumulate{op[0].axis(op[1].integer()), op.option(&Options::exclusive),
                         op.option(&Options::backward)},
              {op.real(0)});
}

Value where(const Operation& op) {
  const Value positions = slice(op.prelude_result(1), 0, 0, op.prelude_result(0).element());
  return cast(unravel(positions, op[0].shape()), op.output().dtype);
}

Values find_distinct(const Operation& op) {
  require(op[0].rank() == 1, "{} must be a vector", op[0]);
  return op.graph().add(Distinct{}, {op[0]});
}

Values unique(const Operation& op) {
  return {gather(op[0], slice(op.prelude_result(2), 0, 0, op.prelude_result(0).element()), 0),
          cast(op.prelude_result(1), op.output(1).dtype)};
}

constexpr Rule search_table[] = {
    {"CUMSUM", cumulative_sum},
    {"TOPK_V2", top_k},
    {.name = "UNIQUE", .lower = unique, .prelude = {Distinct::output_count, find_distinct}},
    {.name = "WHERE",
     .lower = where,
     .prelude = {FindTrue::output_count, [](const Operation& op) { return find_nonzero(op[0]); }}},
};

}  // namespace

std::span<const Rule> search_rules() { return search_table; }

}  // namespace fuselet::tflite
