#include "ops/sequence/quantized_lstm.h"

#include <cmath>
#include <numeric>

#include "ops/layers/product.h"
#include "ops/quantization/fixed_point.h"
#include "ops/sequence/fixed_point_lstm.h"

namespace fuselet {
namespace {

using fixed_point::Multiplier;
using fixed_point::saturate;
using fixed_point::shift_down;

constexpr int gate_integer_bits = QuantizedLstm::gate_integer_bits;
constexpr float gate_scale = 0x1p-12F;

void expect(Value value, DataType dtype, const Extents& shape, std::string_view what) {
  require(static_cast<bool>(value), "{} is missing", what);
  require(value.dtype() == dtype && value.shape() == shape, "{} is {}, but must be {}{}", what,
          value, dtype, shape);
}

/// A real bound as a stored one, truncated.
int64_t stored_clip(float bound, float scale, float highest) {
  return bound > 0 ? static_cast<int64_t>(std::min(bound / scale, highest)) : 0;
}

}  // namespace

// The recipe computes each factor in float32, in this order.
Values quantized_lstm(const QuantizedOperand& x, const QuantizedOperand& output,
                      const QuantizedOperand& cell, const QuantizedLstmWeights& weights) {
  const Extent batch = x.stored.extent(1);
  const int64_t depth = x.stored.extent(-1);
  const int64_t width = output.stored.extent(-1);
  const int64_t cells = cell.stored.extent(-1);
  require(cells > 0 && width > 0, "the cell {} or the output {} is empty", cell.stored,
          output.stored);
  expect(x.stored, DataType::int8, {x.stored.extent(0), batch, depth}, "the input");
  expect(output.stored, DataType::int8, {batch, width}, "the output state");
  expect(cell.stored, DataType::int16, {batch, cells}, "the cell state");
  const double bits = 15 + std::log2(cell.scale);
  require(bits > -0.5 && bits < 6.5 && std::abs(bits - std::round(bits)) < 1e-3,
          "the cell's scale is {}, but must be a power of two from 2^-15 to 2^-9", cell.scale);
  const int cell_bits = static_cast<int>(std::lround(bits));
  const QuantizedOperand& projection = weights.projection;
  require(projection.stored || width == cells, "without a projection, {} cells cannot give {}",
          cells, output.stored);
  if (projection.stored)
    expect(projection.stored, DataType::int8, {width, cells}, "the projection");
  if (weights.projection_bias) {
    expect(weights.projection_bias, DataType::int32, {width}, "the projection's bias");
  }

  // Before a projection the recipe subtracts the zero point, which mirrors where it saturates.
  const int64_t hidden_offset = int64_t{weights.hidden.zero_point} * (projection.stored ? -1 : 1);
  QuantizedLstm op{
      .cell_integer_bits = cell_bits,
      .cell = {.clip = stored_clip(weights.cell_clip, cell.scale, 32767)},
      .hidden = {Multiplier::of(0x1p-30F / weights.hidden.scale), hidden_offset},
      .output = {Multiplier::of(projection.scale * weights.hidden.scale / output.scale),
                 output.zero_point, stored_clip(weights.projection_clip, output.scale, 127)}};
  Values inputs{output.stored, cell.stored, projection.stored, weights.projection_bias};
  for (const QuantizedGate& gate : weights.gates) {
    QuantizedLstm::Gate& factors = op.gates.emplace_back();
    if (!gate.input_weights.stored && &gate == weights.gates.data()) {
      inputs.resize(inputs.size() + QuantizedLstm::gate_inputs);
      continue;
    }
    expect(gate.input_weights.stored, DataType::int8, {cells, depth}, "a gate's input matrix");
    expect(gate.recurrent_weights.stored, DataType::int8, {cells, width},
           "a gate's recurrent matrix");
    expect(gate.bias, DataType::int32, {cells}, "a gate's bias");
    for (const Value vector : {gate.peephole.stored, gate.norm.stored}) {
      if (vector) expect(vector, DataType::int16, {cells}, "a gate's peephole or normalisation");
    }
    const float scale = gate.norm.stored ? gate.sum_scale : gate_scale;
    factors = {Multiplier::of(gate.input_weights.scale * x.scale / scale),
               Multiplier::of(gate.recurrent_weights.scale * output.scale / scale)};
    if (gate.peephole.stored) {
      factors.peephole = Multiplier::of(std::ldexp(gate.peephole.scale, cell_bits - 15) / scale);
    }
    if (gate.norm.stored) {
      factors.norm = Multiplier::of(gate.norm.scale / gate_scale);
      factors.least_variance = static_cast<int64_t>(std::clamp(1e4F * gate.norm.scale, 1.0F, 1e9F));
    }
    const Value sums = emit(MatMul{.transposed_weights = true},
                            {x.stored,
                             gate.input_weights.stored,
                             gate.norm.stored ? Value{} : gate.bias,
                             x.stored.graph().scalar(DataType::int8, x.zero_point),
                             {}});
    inputs.insert(inputs.end(), {sums, gate.recurrent_weights.stored, gate.peephole.stored,
                                 gate.norm.stored, gate.bias});
  }
  return x.stored.graph().add(std::move(op), std::move(inputs));
}

Types QuantizedBasicLstm::infer(const Values& inputs) const {
  const Shape shape{inputs[1].extent(0), inputs[1].extent(1)};
  expect(inputs[1], DataType::int16, shape, "the cell state");
  expect(inputs[0], DataType::int32, {shape[0], 4 * shape[1]}, "the sum of the gates");
  Multiplier::of(sum_scale / gate_scale);
  return {{DataType::uint8, shape}, {DataType::int16, shape}, {DataType::int16, inputs[0].shape()}};
}

void QuantizedBasicLstm::reference(Inputs inputs, Outputs outputs) const {
  constexpr auto times = fixed_point::times_fraction<int16_t>;
  constexpr int cell_integer_bits = 4;
  Ints sums = inputs[0].read<int64_t>();
  const auto narrow = Multiplier::of(sum_scale / gate_scale);
  for (int64_t& sum : sums) sum = saturate<int16_t>(narrow(sum));
  Ints cells = inputs[1].read<int64_t>();
  Ints y(cells.size());
  const int64_t count = inputs[1].shape()[1];
  for (int64_t i = 0; i < std::ssize(cells); ++i) {
    const auto gate = [&](int64_t which, const auto& activation) {
      return activation(sums[(i / count * 4 + which) * count + i % count], gate_integer_bits);
    };
    const int64_t fresh = times(gate(0, fixed_point::sigmoid), gate(1, fixed_point::tanh));
    cells[i] = saturate<int16_t>(shift_down(fresh, cell_integer_bits) +
                                 times(gate(2, fixed_point::sigmoid), cells[i]));
    const int64_t squashed = fixed_point::tanh(saturate<int16_t>(2 * cells[i]), gate_integer_bits);
    y[i] = 128 + saturate<int8_t>(shift_down(times(gate(3, fixed_point::sigmoid), squashed), 8));
  }
  outputs[0].write(y);
  outputs[1].write(cells);
  outputs[2].write(sums);
}

}  // namespace fuselet
