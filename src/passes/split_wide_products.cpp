#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

/// One byte of each element of an operand, and of its zero point, with that byte's place value.
struct Digit {
  Value elements;
  Value zero_point;
  int64_t factor;
};

std::vector<Digit> digits_of(Value x, Value zero_point) {
  if (is_8_bit(x.dtype())) return {{x, zero_point, 1}};
  const DataType high_type = x.dtype() == DataType::int16 ? DataType::int8 : DataType::uint8;
  const auto high = [&](Value v) {
    return v ? cast(compute(ScalarOp::shift_right, {v, scalar_like(v, 8)}), high_type) : v;
  };
  const auto low = [](Value v) { return v ? cast(v, DataType::uint8) : v; };
  return {{high(x), high(zero_point), 256}, {low(x), low(zero_point), 1}};
}

bool has_digits(const Node& node) {
  // No sum of so many products of bytes overflows int32.
  constexpr int64_t most_terms = INT32_MAX / (255 * 255);
  if (!is_product(node) || !is_16_bit(node.inputs[0].dtype())) return false;
  const Value weights = node.inputs[1];
  const auto has_own_type = [&](int which) {
    return !node.inputs[3 + which] || node.inputs[3 + which].dtype() == node.inputs[which].dtype();
  };
  const Extent depth = node.op.as<Conv>() != nullptr ? product(weights.shape(), 1, weights.rank())
                                                     : node.inputs[0].extent(-1);
  return size_of(weights.dtype()) <= 2 && has_own_type(0) && has_own_type(1) && depth <= most_terms;
}

}  // namespace

GraphPtr split_wide_products(GraphPtr graph, FunctionRef<bool(const Node&)> wanted) {
  const auto picked = [&](const Node& node) { return has_digits(node) && wanted(node); };
  if (std::ranges::none_of(graph->nodes(), picked)) return graph;
  return rewrite(*graph, [&](Rewriter& now, const Node& node) {
    if (!picked(node)) return Values{};
    const Values inputs = now(node.inputs);
    Value total = inputs[2] ? reshape(inputs[2], {-1}) : Value{};
    const std::vector<Digit> weight_digits = digits_of(inputs[1], inputs[4]);
    for (const Digit& x : digits_of(inputs[0], inputs[3])) {
      for (const Digit& weights : weight_digits) {
        Value sums = cast(
            emit(node.op, {x.elements, weights.elements, {}, x.zero_point, weights.zero_point}),
            node.outputs[0].dtype());
        if (x.factor * weights.factor > 1) sums = sums * Extent(x.factor * weights.factor);
        total = total ? total + sums : sums;
      }
    }
    return Values{total};
  });
}

}  // namespace fuselet
