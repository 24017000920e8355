// Operators that carry a sum or a product along an axis.

#include <array>

#include "import/onnx/table.h"
#include "ops/math/activations.h"
#include "ops/math/counting.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/sequence/scan.h"

namespace fuselet::onnx {
namespace {

template <bool multiplies>
Value accumulated(const Node& node) {
  return emit(Accumulate{node[0].axis(node[1].integer()), node.flag("exclusive"),
                         node.flag("reverse"), multiplies},
              {node[0]});
}

/// What `turn` stacks as it walks along `axis`. Each state is first filled with one of `starts`.
Value carried(Value x, int64_t axis, const std::vector<double>& starts,
              FunctionRef<Values(const Values&)> turn) {
  const Value slices = move_axis(x, axis, 0);
  if (x.size() == 0) return x;
  const Extents shape(slices.shape().begin() + 1, slices.shape().end());
  Values states;
  for (const double start : starts) states.push_back(broadcast_to(scalar_like(x, start), shape));
  return move_axis(scan(states, {slices}, false, turn).back(), 0, axis);
}

/// The states are the greatest element so far, and the sum of exp(x - greatest) over the others.
Values add_exponential(const Values& turn) {
  const Value before = turn[0];
  const Value x = turn[2];
  const Value greatest = maximum(before, x);
  const Value ratio = compute(ScalarOp::exp, {minimum(before, x) - greatest});
  const Value is_finite = less(compute(ScalarOp::abs, {greatest}), scalar_like(x, infinity));
  const Value others =
      select(is_finite, select(less(before, x), (turn[1] + 1) * ratio, turn[1] + ratio),
             scalar_like(x, 0));
  return {greatest, others, greatest + log_one_plus(others)};
}

Value cumulative_log_sum_exp(const Node& node) {
  require(is_float(node[0].dtype()), "{} must be floats", node[0]);
  return carried(node[0], node.integer("axis", 0), {-infinity, 0},
                 [](const Values& turn) { return add_exponential(turn); });
}

constexpr auto cumulative_table = std::to_array<Rule>({
    {"CumProd", 2, "exclusive reverse", accumulated<true>},
    {"CumSum", 2, "exclusive reverse", accumulated<false>},
    {"LogCumSumExp", 1, "axis", cumulative_log_sum_exp},
});

}  // namespace

Rules cumulative_rules() { return cumulative_table; }

}  // namespace fuselet::onnx
