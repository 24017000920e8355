// Recurrent cells. Their state comes as inputs, and leaves as outputs.
#include "ops/recurrent.h"
#include "nnapi/table.h"
#include "ops/concat.h"
#include "ops/product.h"
#include "ops/quantized_lstm.h"
#include "ops/reduce.h"
#include "ops/view.h"

namespace fuselet::nnapi {
namespace {

/// Where one direction finds its operands. 0 is for those that the operation does not have.
struct Operands {
  /// The first weights, which the others follow.
  size_t weights = 1;
  size_t state = 0;
  /// An LSTM's two clips follow it.
  size_t activation = 0;
  size_t time_major = 0;
  size_t norms = 0;
  size_t auxiliary = 0;
  size_t auxiliary_weights = 0;
  Direction direction = Direction::forward;
};

// An LSTM's operands, from its first weights. Gates come in the order input, forget, cell, output,
// and the cell gate has no peephole.
constexpr size_t recurrent_weights = 4;
constexpr size_t peepholes = 8;
constexpr size_t biases = 11;
constexpr size_t projection = 15;

size_t peephole_of(size_t gate) { return peepholes + std::min<size_t>(gate, 2); }

/// These have a tanh and a sigmoid beside the fused ones.
Activation activation_of(const Operation& op, size_t which) {
  if (op[which].integer() == 4) return hyperbolic_tangent;
  if (op[which].integer() == 6) return logistic;
  return [&op, which](Value x) { return op.activate(x, which); };
}

/// Without weights of its own, an auxiliary input is the backward direction's only one.
Value sequence_of(const Operation& op, const Operands& at, size_t any_gate) {
  if (at.time_major == 0) return unsqueeze(op.real(0, op.of_rank(0, 2)), {0});
  Value x = op.real(0, op.of_rank(0, 3));
  if (at.auxiliary != 0 && op.has(at.auxiliary)) {
    const Value auxiliary = op.real(at.auxiliary, op.of_rank(at.auxiliary, 3));
    if (op.has(at.auxiliary_weights + any_gate)) {
      x = concat({x, auxiliary}, -1);
    } else if (at.direction == Direction::backward) {
      x = auxiliary;
    }
  }
  return move_axis(x, op.flag(at.time_major) ? 0 : 1, 0);
}

Value input_weights(const Operation& op, const Operands& at, size_t gate) {
  const Value own = op.optional_real(at.weights + gate);
  const bool joins =
      own && at.auxiliary != 0 && op.has(at.auxiliary) && op.has(at.auxiliary_weights + gate);
  return joins ? concat({own, op.real(at.auxiliary_weights + gate)}, -1) : own;
}

/// The sequence in the input's layout, and then the state.
Values results_of(const Operation& op, const Operands& at, const Recurrence& last) {
  Values results{at.time_major == 0 ? squeeze(last.sequence, {0})
                                    : move_axis(last.sequence, 0, op.flag(at.time_major) ? 0 : 1),
                 last.hidden};
  if (last.cell) results.push_back(last.cell);
  return results;
}

Values run_rnn(const Operation& op, const Operands& at) {
  const RnnCell cell{{input_weights(op, at, 0), op.real(at.weights + 1), op.real(at.weights + 2)},
                     activation_of(op, at.activation)};
  return results_of(op, at, recur(cell, {sequence_of(op, at, 0), op.real(at.state)}, at.direction));
}

Values run_lstm(const Operation& op, const Operands& at) {
  const auto real = [&](size_t offset) { return op.optional_real(at.weights + offset); };
  const auto gate = [&](size_t i) {
    require(i == 0 || op.has(at.weights + i), "only the input gate can be omitted");
    return Gate{input_weights(op, at, i), real(recurrent_weights + i), real(biases + i),
                i == 2 ? Value{} : real(peephole_of(i)), op.optional_real(at.norms + i)};
  };
  const auto bound = [&](size_t which) {
    const double clip = op[which].real();
    require(clip >= 0, "the clip {} is negative", clip);
    return clip > 0 ? clip : infinity;
  };
  const Activation activation = activation_of(op, at.activation);
  const LstmCell cell{gate(0),
                      gate(1),
                      gate(2),
                      gate(3),
                      logistic,
                      activation,
                      activation,
                      bound(at.activation + 1),
                      real(projection),
                      real(projection + 1),
                      bound(at.activation + 2)};
  const Recurrence input{sequence_of(op, at, 1), op.real(at.state), op.real(at.state + 1)};
  return results_of(op, at, recur(cell, input, at.direction));
}

Values one_lstm_step(const Operation& op) {
  const Values last = run_lstm(op, {.state = 18, .activation = 20, .norms = 23});
  const Shape scratch{last[2].extent(0), last[2].extent(1) * (op.has(1) ? 4 : 3)};
  return {broadcast_to(op.zero(), scratch), last[1], last[2], last[0]};
}

Values one_rnn_step(const Operation& op) { return run_rnn(op, {.state = 4, .activation = 5}); }

/// The states are outputs only where the operation has room for them.
Values with_optional_states(const Operation& op, Values sequences, const Values& states) {
  if (op.output_count() > sequences.size())
    sequences.insert(sequences.end(), states.begin(), states.end());
  return sequences;
}

Values one_way(const Operation& op, const Values& last) {
  return with_optional_states(op, {last[0]}, {last.begin() + 1, last.end()});
}

Values both_ways(const Operation& op, const Values& forward, const Values& backward, bool merges) {
  Values states(forward.begin() + 1, forward.end());
  states.insert(states.end(), backward.begin() + 1, backward.end());
  const Values sequences{forward[0], backward[0]};
  return with_optional_states(op, merges ? Values{concat(sequences, -1)} : sequences, states);
}

Values bidirectional_lstm(const Operation& op) {
  const Values forward = run_lstm(op, {1, 35, 48, 52, 53, 39, 40});
  return both_ways(op, forward, run_lstm(op, {18, 37, 48, 52, 57, 39, 44, Direction::backward}),
                   op.flag(51));
}

Values bidirectional_rnn(const Operation& op) {
  const Values forward = run_rnn(op, {1, 4, 12, 13, 0, 9, 10});
  return both_ways(op, forward, run_rnn(op, {5, 8, 12, 13, 0, 9, 11, Direction::backward}),
                   op.flag(14));
}

/// The state holds each filter's latest features, and an empty place for the next.
Values svdf(const Operation& op) {
  const int64_t batch = op.of_rank(0, 2).extent(0);
  const int64_t filters = op.of_rank(2, 2).extent(0);
  const int64_t memory = op[2].extent(1);
  const int64_t rank = op[5].integer();
  require(rank > 0 && filters % rank == 0 && memory > 0,
          "the time weights {} do not form units of rank {}", op[2], rank);
  const Value features = reshape(fully_connected(op.real(0), op.real(1), {}), {batch, filters, 1});
  const Value past = reshape(op.real(4), {batch, filters, memory});
  const Value window = concat({slice(past, 2, 0, memory - 1), features}, 2);
  Value y =
      reduce(Reduction::sum, reshape(window * op.real(2), {batch, filters / rank, rank * memory}),
             {2}, false);
  if (op.has(3)) y = y + reshape(op.real(3), {filters / rank});
  return {reshape(pad(window, {0, 0, -1}, {0, 0, 1}), {batch, filters * memory}),
          activation_of(op, 6)(y)};
}

QuantizedOperand quantized_operand(const Operation& op, size_t which) {
  if (!op.has(which)) return {};
  const Quantization& quantization = op.input(which).quantization;
  return {op[which], quantization.scales[0], quantization.zero_points[0]};
}

Values integer_lstm(const Operation& op) {
  const auto operand = [&](size_t offset) { return quantized_operand(op, 1 + offset); };
  const auto optional = [&](size_t which) { return op.has(which) ? op[which] : Value{}; };
  const auto number = [&](size_t which) {
    return op.has(which) ? static_cast<float>(op[which].real()) : 0;
  };
  QuantizedLstmWeights weights{.hidden = {{}, number(31), static_cast<int32_t>(op[30].integer())},
                               .projection = operand(projection),
                               .projection_bias = optional(2 + projection),
                               .cell_clip = number(24),
                               .projection_clip = number(25)};
  for (size_t i = 0; i < weights.gates.size(); ++i) {
    weights.gates[i] = {operand(i),
                        operand(recurrent_weights + i),
                        i == 2 ? QuantizedOperand{} : operand(peephole_of(i)),
                        quantized_operand(op, 20 + i),
                        optional(1 + biases + i),
                        number(26 + i)};
  }
  QuantizedOperand x = quantized_operand(op, 0);
  x.stored = unsqueeze(op.of_rank(0, 2), {0});
  const Values last =
      quantized_lstm(x, quantized_operand(op, 18), quantized_operand(op, 19), weights);
  return {last[1], last[2], last[1]};
}

Values basic_integer_lstm(const Operation& op) {
  const Quantization bytes{{1.0F / 128}, {128}};
  const Quantization cells{{0x1p-11F}, {0}};
  require(op.input(0).quantization == bytes && op.input(14).quantization == bytes &&
              op.output(1).quantization == bytes && op.input(13).quantization == cells &&
              op.output(0).quantization == cells,
          "the input and outputs must span -1 to 1, and the cell states -16 to 16");
  Values rows;
  Values sums_at_rest;
  for (const size_t gate : {0, 2, 1, 3}) {
    for (const size_t which : {1 + gate, 5 + gate})
      require(op.input(which).quantization == op.input(1).quantization,
              "all weights must be quantised alike");
    rows.push_back(concat({op[5 + gate], op[1 + gate]}, -1));
    sums_at_rest.push_back(op[9 + gate]);
  }
  const Value x = concat({op[0], op[14]}, -1);
  const QuantizedOperand weights = quantized_operand(op, 1);
  const Value sums = emit(MatMul{.transposed_weights = true},
                          {x, concat(rows, 0), concat(sums_at_rest, 0), scalar_like(x, 128),
                           scalar_like(x, weights.zero_point)});
  const Values next = op.graph().add(QuantizedBasicLstm{weights.scale / 128.0}, {sums, op[13]});
  return {next[1], next[0]};
}

constexpr auto recurrent_table = std::to_array<Rule>({
    {FUSELET_OPERATION(BIDIRECTIONAL_SEQUENCE_LSTM), "FH", "T48irrbbT8>T|T|TTT|T", 3,
     bidirectional_lstm, true},
    {FUSELET_OPERATION(BIDIRECTIONAL_SEQUENCE_RNN), "FH", "T12ibb>T|T|T|T", 3, bidirectional_rnn,
     true},
    {FUSELET_OPERATION(LSTM), "FH", "T20irr|T4>T4", 2, one_lstm_step, true},
    {FUSELET_OPERATION(QUANTIZED_16BIT_LSTM), "U", "T9I4WT>WT", 2, basic_integer_lstm},
    {FUSELET_OPERATION(QUANTIZED_LSTM), "S", "TY8W3I4YITW5f6if>TWT", 2, integer_lstm, true},
    {FUSELET_OPERATION(RNN), "FH", "T5i>TT", 2, one_rnn_step},
    {FUSELET_OPERATION(SVDF), "FH", "T5ii>TT", 2, svdf, true},
    {FUSELET_OPERATION(UNIDIRECTIONAL_SEQUENCE_LSTM), "FH", "T20irrbT4>T|TT", 3,
     [](const Operation& op) { return one_way(op, run_lstm(op, {1, 18, 20, 23, 24})); }, true},
    {FUSELET_OPERATION(UNIDIRECTIONAL_SEQUENCE_RNN), "FH", "T5ii>T|T", 3,
     [](const Operation& op) { return one_way(op, run_rnn(op, {1, 4, 5, 6})); }},
});

}  // namespace

std::span<const Rule> recurrent_rules() { return recurrent_table; }

}  // namespace fuselet::nnapi
