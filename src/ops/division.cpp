#include "ops/division.h"

#include "ops/elementwise.h"

namespace fuselet {
namespace {

/// Where a division that left `rest` rounded up.
Value rounded_up(Value rest, Value divisor) {
  const Value signs = compute(ScalarOp::sign, {rest}) * compute(ScalarOp::sign, {divisor});
  return less(signs, scalar_like(signs, 0));
}

}  // namespace

Value floor_divide(Value a, Value b) {
  const Value quotient = a / b;
  if (is_float(a.dtype())) {
    // A quotient just below a whole number may round up to it, as 1 / 0.1F does. The remainder is
    // exact, and is then nearly a whole divisor.
    const Value whole = compute(ScalarOp::floor, {quotient});
    const Value is_high = less(scalar_like(whole, 0.5), floor_modulo(a, b) / b);
    return select(equal(whole, quotient), select(is_high, whole - 1, whole), whole);
  }
  return quotient - cast(rounded_up(compute(ScalarOp::remainder, {a, b}), b), a.dtype());
}

Value floor_modulo(Value a, Value b) {
  const Value rest = compute(ScalarOp::remainder, {a, b});
  return select(rounded_up(rest, b), rest + b, rest);
}

}  // namespace fuselet
