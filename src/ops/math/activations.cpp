#include "ops/math/activations.h"

#include <cmath>
#include <numbers>

#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"

namespace fuselet {

Value elu(Value x, double alpha) {
  const Value tail = compute(ScalarOp::exp, {x}) - 1;
  return select(less(x, scalar_like(x, 0)), alpha == 1 ? tail : tail * alpha, x);
}

Value gelu(Value x, bool approximate) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Value curve = approximate
                          ? compute(ScalarOp::tanh, {x * (x * x * (0.044715 * slope) + slope)})
                          : compute(ScalarOp::erf, {x * (1 / std::numbers::sqrt2)});
  return x * 0.5 * (curve + 1);
}

Value hard_sigmoid(Value x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }

Value hard_swish(Value x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

Value log_one_plus(Value x) {
  const Value sum = x + 1;
  // The second term restores what rounding took from `sum`, which is nothing below 0.5.
  return compute(ScalarOp::log, {sum}) + (x - (sum - 1)) / clamp(sum, 0.5, infinity);
}

Value softplus(Value x) {
  const Value small = compute(ScalarOp::exp, {-compute(ScalarOp::abs, {x})});
  return clamp(x, 0, infinity) + log_one_plus(small);
}

Value log_of_sum_from_one(Value terms, const Ints& axes) {
  const Value ones = compute(ScalarOp::floor, {terms});
  const Value ties = reduce(Reduction::sum, ones, axes, true) - 1;
  return log_one_plus(reduce(Reduction::sum, terms - ones, axes, true) + ties);
}

Value log_softmax(Value x, int64_t axis) {
  const Value shifted = x - reduce(Reduction::max, x, {axis}, true);
  return shifted - log_of_sum_from_one(compute(ScalarOp::exp, {shifted}), {axis});
}

}  // namespace fuselet
