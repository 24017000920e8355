#include "ops/sequence/usual_cells.h"

#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/sequence/recurrent.h"
#include "ops/sequence/scan.h"

namespace fuselet {
namespace {

Types sequence_and_state(const Values& inputs, int64_t gates) {
  const Value sums = inputs[0];
  const Value hidden = inputs[2];
  require(sums.rank() == 3 && hidden.rank() == 2 && sums.extent(0) > 0 &&
              sums.extent(1) == hidden.extent(0) && sums.extent(2) == gates * hidden.extent(1) &&
              inputs[1].shape() == Extents{sums.extent(2), hidden.extent(1)},
          "the sums {}, the weights {} and the state {} do not fit", sums, inputs[1], hidden);
  for (const Value input : inputs) {
    const bool is_quantized = input == inputs[1] && inputs.size() > 4 && is_8_bit(input.dtype());
    require(is_quantized || input.dtype() == sums.dtype(), "{} must have the type of {}", input,
            sums);
  }
  return {{sums.dtype(), {sums.extent(0), hidden.extent(0), hidden.extent(1)}},
          {sums.dtype(), hidden.shape()}};
}

Values by_gate(Value sums, int64_t gates) {
  return split(sums, 1, Ints(gates, sums.extent(1) / gates));
}

}  // namespace

Types Lstm::infer(const Values& inputs) {
  Types types = sequence_and_state(inputs, 4);
  require(inputs[3].shape() == inputs[2].shape(), "the states {} and {} differ in shape", inputs[2],
          inputs[3]);
  types.push_back(types.back());
  return types;
}

Values Lstm::decompose(const Values& inputs) const {
  const int64_t units = inputs[1].extent(1);
  const Value weights = inputs.size() > 4
                            ? BlockMatrix{{units, units}, inputs[1], inputs[4], inputs[5]}.real()
                            : inputs[1];
  const Values results =
      scan({inputs[2], inputs[3]}, {inputs[0]}, is_backward, [&](const Values& given) {
        const Values sums = by_gate(fully_connected(given[0], weights, {}) + given[2], 4);
        const Value cell =
            logistic(sums[3]) * given[1] + logistic(sums[2]) * hyperbolic_tangent(sums[0]);
        const Value hidden = logistic(sums[1]) * hyperbolic_tangent(cell);
        return Values{hidden, cell, hidden};
      });
  return {results[2], results[0], results[1]};
}

Types Gru::infer(const Values& inputs) {
  Types types = sequence_and_state(inputs, 3);
  require(inputs[3].shape() == Extents{inputs[0].extent(2)},
          "the bias {} must have an element for each row of {}", inputs[3], inputs[1]);
  return types;
}

Values Gru::decompose(const Values& inputs) const {
  const Values results = scan({inputs[2]}, {inputs[0]}, is_backward, [&](const Values& given) {
    const Values from_hidden = by_gate(fully_connected(given[0], inputs[1], inputs[3]), 3);
    const Values from_input = by_gate(given[1], 3);
    const Value update = logistic(from_hidden[0] + from_input[0]);
    const Value reset = logistic(from_hidden[1] + from_input[1]);
    const Value candidate = hyperbolic_tangent(from_hidden[2] * reset + from_input[2]);
    const Value hidden = (1 - update) * candidate + update * given[0];
    return Values{hidden, hidden};
  });
  return {results[1], results[0]};
}

}  // namespace fuselet
