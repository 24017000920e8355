#include "ops/math/division.h"

#include <algorithm>
#include "ops/math/elementwise.h"

namespace fuselet {
namespace {

/// Where a division that left `rest` rounded up.
Value rounded_up(Value rest, Value divisor) {
  const Value signs = compute(ScalarOp::sign, {rest}) * compute(ScalarOp::sign, {divisor});
  return less(signs, scalar_like(signs, 0));
}

/// Whether both are known, as in shape arithmetic, and such that truncating is flooring.
bool are_counts(Value a, Value b) {
  const auto none_below = [](Value x, int64_t least) {
    const std::optional<Extents> elements = known_elements(x);
    return elements && std::ranges::all_of(*elements, [&](Extent each) { return each >= least; });
  };
  return is_integer(a.dtype()) && none_below(a, 0) && none_below(b, 1);
}

}  // namespace

Value floor_divide(Value a, Value b) {
  if (are_counts(a, b)) return a / b;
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
  if (are_counts(a, b)) return rest;
  return select(rounded_up(rest, b), rest + b, rest);
}

}  // namespace fuselet
