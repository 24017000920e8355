#include "ops/activations.h"

#include <cmath>
#include <numbers>

#include "ops/elementwise.h"
#include "ops/reduce.h"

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
  return x * (curve * 0.5 + 0.5);
}

Value hard_sigmoid(Value x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }

Value hard_swish(Value x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

Value softplus(Value x) {
  const Value small = compute(ScalarOp::exp, {-compute(ScalarOp::abs, {x})});
  const Value sum = small + 1;
  // The second term restores what rounding took from `sum`, which is all of a tiny result.
  return clamp(x, 0, infinity) + (compute(ScalarOp::log, {sum}) + (small - (sum - 1)) / sum);
}

Value log_softmax(Value x, int64_t axis) {
  const Value shifted = x - reduce(Reduction::max, x, {axis}, true);
  const Value total = reduce(Reduction::sum, compute(ScalarOp::exp, {shifted}), {axis}, true);
  return shifted - compute(ScalarOp::log, {total});
}

}  // namespace fuselet
