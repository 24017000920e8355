// Reductions over whole axes.

#include <array>

#include "import/onnx/rules/common.h"
#include "import/onnx/table.h"
#include "ops/math/activations.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

/// Applies `function` to the input and the node's axes, which it leaves with extent 1.
template <Value (*function)(Value, const Ints&)>
Value over_axes(const Node& node) {
  const Value x = node[0];
  Ints axes = node.list(1, "axes", {});
  if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = all_axes(x.rank());
  const Value result = cast(function(x, axes), x.dtype());
  return node.flag("keepdims", true) ? result : squeeze(result, axes);
}

template <Reduction kind>
Value plain(Value x, const Ints& axes) {
  return reduce(kind, x, axes, true);
}

Value sum(Value x, const Ints& axes) { return reduce(Reduction::sum, x, axes, true); }
Value mean(Value x, const Ints& axes) { return reduce(Reduction::mean, as_real(x), axes, true); }
Value sum_of_sizes(Value x, const Ints& axes) { return sum(compute(ScalarOp::abs, {x}), axes); }
Value sum_of_squares(Value x, const Ints& axes) { return sum(x * x, axes); }

Value length(Value x, const Ints& axes) {
  return compute(ScalarOp::sqrt, {sum_of_squares(as_real(x), axes)});
}

Value log_sum(Value x, const Ints& axes) { return compute(ScalarOp::log, {sum(as_real(x), axes)}); }

Value log_sum_exp(Value x, const Ints& axes) {
  x = as_real(x);
  const Value highest = reduce(Reduction::max, x, axes, true);
  const Value is_finite = less(compute(ScalarOp::abs, {highest}), scalar_like(x, infinity));
  const Value excess = log_of_sum_from_one(compute(ScalarOp::exp, {x - highest}), axes);
  return select(is_finite, highest + excess, highest);
}

template <Reduction kind>
Value position(const Node& node) {
  const int64_t axis = node.integer("axis", 0);
  const Value result = position_of(kind, node[0], axis, node.flag("select_last_index"));
  return node.flag("keepdims", true) ? result : squeeze(result, {axis});
}

constexpr auto reduction_table = std::to_array<Rule>({
    {"ArgMax", 1, "axis keepdims select_last_index", position<Reduction::max>},
    {"ArgMin", 1, "axis keepdims select_last_index", position<Reduction::min>},
    {"ReduceL1", 2, "axes keepdims noop_with_empty_axes", over_axes<sum_of_sizes>},
    {"ReduceL2", 2, "axes keepdims noop_with_empty_axes", over_axes<length>},
    {"ReduceLogSum", 2, "axes keepdims noop_with_empty_axes", over_axes<log_sum>},
    {"ReduceLogSumExp", 2, "axes keepdims noop_with_empty_axes", over_axes<log_sum_exp>},
    {"ReduceMax", 2, "axes keepdims noop_with_empty_axes", over_axes<plain<Reduction::max>>},
    {"ReduceMean", 2, "axes keepdims noop_with_empty_axes", over_axes<mean>},
    {"ReduceMin", 2, "axes keepdims noop_with_empty_axes", over_axes<plain<Reduction::min>>},
    {"ReduceProd", 2, "axes keepdims noop_with_empty_axes", over_axes<plain<Reduction::product>>},
    {"ReduceSum", 2, "axes keepdims noop_with_empty_axes", over_axes<sum>},
    {"ReduceSumSquare", 2, "axes keepdims noop_with_empty_axes", over_axes<sum_of_squares>},
});

}  // namespace

Rules reduction_rules() { return reduction_table; }

}  // namespace fuselet::onnx
