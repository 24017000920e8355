#include "ops/sequence/quantized_lstm.h"

#include <cmath>
#include <numeric>

#include "ops/layers/product.h"
#include "ops/quantization/fixed_point.h"

namespace fuselet {
namespace {

using fixed_point::Multiplier;
using fixed_point::saturate;
using fixed_point::shift_down;

/// Of a gate's sum, as the sigmoid and the tanh take it.
constexpr int gate_integer_bits = 3;
constexpr float gate_scale = 0x1p-12F;

enum GateKind : uint8_t { input_gate, forget_gate, cell_gate, output_gate };

void expect(Value value, DataType dtype, const Extents& shape, std::string_view what) {
  require(static_cast<bool>(value), "{} is missing", what);
  require(value.dtype() == dtype && value.shape() == shape, "{} is {}, but must be {}{}", what,
          value, dtype, shape);
}

/// Row `row` of an int8 matrix times `x`.
int64_t dot(const Array& matrix, int64_t row, const std::vector<int16_t>& x) {
  const int8_t* weights = matrix.as<int8_t>() + row * std::ssize(x);
  uint32_t sum = 0;
  for (size_t i = 0; i < x.size(); ++i) sum += static_cast<uint32_t>(weights[i] * x[i]);
  return static_cast<int32_t>(sum);
}

/// The inputs are listed below, and the outputs are those of `quantized_lstm`, which validates.
struct QuantizedLstm {
  static constexpr std::string_view name = "QuantizedLstm";
  enum Input : uint8_t { first_output, first_cell, projection, projection_bias, first_of_gates };
  /// Each gate's inputs. `sums` are int32 [steps, batch, cells], the products with the input.
  enum GateInput : uint8_t { sums, recurrent, peephole, norm, norm_bias, gate_inputs };

  static constexpr size_t start_of(size_t gate) { return first_of_gates + gate * gate_inputs; }

  struct Gate {
    Multiplier input{};
    Multiplier recurrent{};
    Multiplier peephole{};
    Multiplier norm{};
    /// Takes the place of a variance of 0.
    int64_t least_variance = 1;
  };
  struct Stage {
    Multiplier multiplier{};
    int64_t zero_point = 0;
    /// On the stored magnitude, or 0 for none.
    int64_t clip = 0;

    [[nodiscard]] int64_t clipped(int64_t x) const {
      return clip > 0 ? std::clamp(x, -clip, clip) : x;
    }
    [[nodiscard]] int64_t operator()(int64_t x) const {
      return clipped(saturate<int8_t>(multiplier(x) + zero_point));
    }
  };

  std::vector<Gate> gates{};
  int cell_integer_bits = 0;
  Stage cell{};
  Stage hidden{};
  Stage output{};

  [[nodiscard]] static Types infer(const Values& inputs) {
    Extents all = inputs[first_output].shape();
    all.insert(all.begin(), inputs[start_of(forget_gate) + sums].extent(0));
    return {{DataType::int8, all}, inputs[first_output].type(), inputs[first_cell].type()};
  }

  static void normalize(const Gate& gate, Inputs own, Ints& y) {
    const int64_t count = std::ssize(y);
    const int64_t mean = std::accumulate(y.begin(), y.end(), int64_t{0}) * 1024 / count;
    const int64_t squares = std::inner_product(y.begin(), y.end(), y.begin(), int64_t{0});
    // The recipe divides first, which is exact only where the count is a power of two.
    const int64_t variance = (squares * ((1 << 20) / count) - mean * mean) / (1 << 20);
    const auto scale = Multiplier::inverse_root(variance < 1 ? gate.least_variance : variance);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t weighted = scale(1024 * y[i] - mean) * own[norm].as<int16_t>()[i];
      y[i] =
          saturate<int16_t>(gate.norm(shift_down(weighted + own[norm_bias].as<int32_t>()[i], 10)));
    }
  }

  /// One row's gate as 16-bit fractions, or nothing if the gate is left out.
  [[nodiscard]] Ints open(GateKind kind, Inputs inputs, int64_t row,
                          const std::vector<int16_t>& previous, const int16_t* cells) const {
    const Inputs own = inputs.subspan(start_of(kind));
    const Gate& gate = gates[kind];
    Ints y(own[sums] ? own[sums].shape().back() : 0);
    for (int64_t i = 0; i < std::ssize(y); ++i) {
      y[i] = saturate<int16_t>(gate.input(own[sums].as<int32_t>()[row * std::ssize(y) + i]));
      y[i] = saturate<int16_t>(y[i] + gate.recurrent(dot(own[recurrent], i, previous)));
      if (!own[peephole]) continue;
      y[i] = saturate<int16_t>(y[i] +
                               gate.peephole(int64_t{own[peephole].as<int16_t>()[i]} * cells[i]));
    }
    if (own[norm]) normalize(gate, own, y);
    const auto activation = kind == cell_gate ? fixed_point::tanh : fixed_point::sigmoid;
    for (int64_t& each : y) each = activation(each, gate_integer_bits);
    return y;
  }

  void step(Inputs inputs, int64_t row, std::span<int8_t> y, std::span<int16_t> cells) const {
    std::vector<int16_t> previous(y.size());
    for (size_t i = 0; i < y.size(); ++i)
      previous[i] = static_cast<int16_t>(y[i] - output.zero_point);
    const auto gate = [&](GateKind kind) {
      return open(kind, inputs, row, previous, cells.data());
    };
    const Ints admit = gate(input_gate);
    const Ints keep = gate(forget_gate);
    const Ints candidate = gate(cell_gate);
    for (size_t i = 0; i < cells.size(); ++i) {
      const int64_t fresh = (admit.empty() ? 32767 - keep[i] : admit[i]) * candidate[i];
      cells[i] = static_cast<int16_t>(cell.clipped(saturate<int16_t>(
          shift_down(keep[i] * cells[i], 15) + shift_down(fresh, 15 + cell_integer_bits))));
    }
    const Ints show = gate(output_gate);
    std::vector<int16_t> shown(cells.size());
    for (size_t i = 0; i < cells.size(); ++i) {
      shown[i] = static_cast<int16_t>(
          hidden(show[i] * fixed_point::tanh(cells[i], cell_integer_bits)) - hidden.zero_point);
    }
    for (int64_t i = 0; i < std::ssize(y); ++i) {
      const int64_t bias = inputs[projection_bias] ? inputs[projection_bias].as<int32_t>()[i] : 0;
      y[i] =
          static_cast<int8_t>(inputs[projection] ? output(dot(inputs[projection], i, shown) + bias)
                                                 : shown[i] + hidden.zero_point);
    }
  }

  void reference(Inputs inputs, Outputs outputs) const {
    const std::span y(outputs[1].as<int8_t>(), outputs[1].size());
    const std::span cells(outputs[2].as<int16_t>(), outputs[2].size());
    std::copy_n(inputs[first_output].as<int8_t>(), y.size(), y.begin());
    std::copy_n(inputs[first_cell].as<int16_t>(), cells.size(), cells.begin());
    const int64_t batch = outputs[1].shape()[0];
    const int64_t width = outputs[1].shape()[1];
    const int64_t count = outputs[2].shape()[1];
    for (int64_t row = 0; row < outputs[0].shape()[0] * batch; ++row) {
      const std::span own = y.subspan(row % batch * width, width);
      step(inputs, row, own, cells.subspan(row % batch * count, count));
      std::ranges::copy(own, outputs[0].as<int8_t>() + row * width);
    }
  }
};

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
