// Recurrent cells. Their state comes as inputs, and leaves as outputs.
#include "import/common/recurrent_cells.h"
#include "nnapi/table.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet::nnapi {
namespace {

/// The positions of the inputs that TFLite has as options, or has elsewhere.
struct OptionPositions {
  /// An LSTM's cell clip and projection clip are the next two inputs.
  size_t activation = 0;
  /// Absent from an operation that takes a single step.
  std::optional<size_t> time_major{};
  std::optional<size_t> norm_weights{};
};

/// A recurrent cell may have these two beside the activations of `FuseCode`.
constexpr int64_t tanh_activation = 4;
constexpr int64_t sigmoid_activation = 6;

Activation activation_of(const Operation& op, size_t which) {
  if (op[which].integer() == tanh_activation) return hyperbolic_tangent;
  if (op[which].integer() == sigmoid_activation) return logistic;
  return [&op, which](Value x) { return op.activate(x, which); };
}

/// Also checks the ranks of the sequences, which NNAPI fixes for each operation.
CellOptions cell_options(const Operation& op, const CellPositions& at,
                         const OptionPositions& options_at) {
  op.require_rank(0, options_at.time_major ? 3 : 2);
  if (at.auxiliary_input && op.has(*at.auxiliary_input)) op.require_rank(*at.auxiliary_input, 3);
  return {.activation = activation_of(op, options_at.activation),
          .time_major = options_at.time_major && op.flag(*options_at.time_major),
          .norm_weights = options_at.norm_weights};
}

/// The hidden state, and an LSTM's cell state. NNAPI's inputs must have just their shapes.
Values states_of(const Operation& op, const CellPositions& at, const Recurrence& last) {
  Values states{last.hidden};
  if (last.cell) states.push_back(last.cell);
  for (size_t i = 0; i < states.size(); ++i) {
    require(op[at.state + i].shape() == states[i].shape(), "the state {} must have the shape {}",
            op[at.state + i], states[i].shape());
  }
  return states;
}

struct CellResults {
  Value sequence;
  Values states;
};

CellResults run_rnn(const Operation& op, const CellPositions& at,
                    const OptionPositions& options_at) {
  const Recurrence last = lower_rnn(op, at, cell_options(op, at, options_at));
  return {last.sequence, states_of(op, at, last)};
}

CellResults run_lstm(const Operation& op, const CellPositions& at,
                     const OptionPositions& options_at) {
  const auto clip = [&](size_t which) {
    const double bound = op[which].real();
    require(bound >= 0, "the clip {} is negative", bound);
    return bound;
  };
  CellOptions options = cell_options(op, at, options_at);
  options.cell_clip = clip(options_at.activation + 1);
  options.projection_clip = clip(options_at.activation + 2);
  const Recurrence last = lower_lstm(op, at, options);
  return {last.sequence, states_of(op, at, last)};
}

/// The first output is a scratch buffer with room for each gate, and is left at 0.
Values one_lstm_step(const Operation& op) {
  const auto [output, states] =
      run_lstm(op, cell_positions::lstm, {.activation = 20, .norm_weights = 23});
  const int gates = op.has(cell_positions::lstm.weights) ? 4 : 3;
  const Extents scratch{states[1].extent(0), states[1].extent(1) * gates};
  return {broadcast_to(op.zero(), scratch), states[0], states[1], output};
}

Values one_rnn_step(const Operation& op) {
  const auto [output, states] = run_rnn(op, cell_positions::rnn, {.activation = 5});
  return {output, states[0]};
}

/// The states are outputs only if the operation has more outputs than sequences.
Values with_optional_states(const Operation& op, Values sequences, const Values& states) {
  if (op.output_count() > sequences.size())
    sequences.insert(sequences.end(), states.begin(), states.end());
  return sequences;
}

Values sequence_lstm(const Operation& op) {
  const auto [sequence, states] =
      run_lstm(op, cell_positions::lstm, {.activation = 20, .time_major = 23, .norm_weights = 24});
  return with_optional_states(op, {sequence}, states);
}

Values sequence_rnn(const Operation& op) {
  const auto [sequence, states] =
      run_rnn(op, cell_positions::rnn, {.activation = 5, .time_major = 6});
  return with_optional_states(op, {sequence}, states);
}

Values both_ways(const Operation& op, const CellResults& forward, const CellResults& backward,
                 bool merges) {
  Values states = forward.states;
  states.insert(states.end(), backward.states.begin(), backward.states.end());
  const Values sequences{forward.sequence, backward.sequence};
  return with_optional_states(op, merges ? Values{concat(sequences, -1)} : sequences, states);
}

Values bidirectional_lstm(const Operation& op) {
  constexpr size_t merge_outputs = 51;
  const CellResults forward = run_lstm(op, cell_positions::forward_lstm,
                                       {.activation = 48, .time_major = 52, .norm_weights = 53});
  const CellResults backward = run_lstm(op, cell_positions::backward_lstm,
                                        {.activation = 48, .time_major = 52, .norm_weights = 57});
  return both_ways(op, forward, backward, op.flag(merge_outputs));
}

Values bidirectional_rnn(const Operation& op) {
  constexpr size_t merge_outputs = 14;
  constexpr OptionPositions options_at{.activation = 12, .time_major = 13};
  const CellResults forward = run_rnn(op, cell_positions::forward_rnn, options_at);
  const CellResults backward = run_rnn(op, cell_positions::backward_rnn, options_at);
  return both_ways(op, forward, backward, op.flag(merge_outputs));
}

/// The state holds each filter's latest features, and then an empty place for the next.
Values svdf(const Operation& op) {
  constexpr size_t time_weights = 2;
  constexpr size_t rank = 5;
  constexpr size_t activation = 6;
  op.require_rank(0, 2);
  op.require_rank(time_weights, 2);
  const auto [output, features] = lower_svdf(op, op[rank].integer(), /*oldest=*/0,
                                             {.activation = activation_of(op, activation)});
  const Value shifted = pad(features, {0, 0, -1}, {0, 0, 1});
  return {reshape(shifted, {features.extent(0), features.extent(1) * features.extent(2)}), output};
}

Values integer_lstm(const Operation& op) {
  constexpr size_t norm_weights = 20;
  constexpr size_t cell_clip = 24;
  constexpr size_t projection_clip = 25;
  constexpr size_t gate_scales = 26;
  constexpr size_t hidden_zero_point = 30;
  constexpr size_t hidden_scale = 31;
  const auto number = [&](size_t which) {
    return op.has(which) ? static_cast<float>(op[which].real()) : 0;
  };
  op.require_rank(0, 2);
  LstmScales scales{
      .hidden = {.scale = number(hidden_scale),
                 .zero_point = static_cast<int32_t>(op[hidden_zero_point].integer())}};
  for (size_t gate = 0; gate < scales.gate_sums.size(); ++gate)
    scales.gate_sums[gate] = number(gate_scales + gate);
  const CellOptions options{.cell_clip = number(cell_clip),
                            .projection_clip = number(projection_clip),
                            .norm_weights = norm_weights};
  const Values states = states_of(op, cell_positions::lstm,
                                  lower_integer_lstm(op, cell_positions::lstm, options, scales));
  return {states[0], states[1], states[0]};
}

/// NNAPI lists the weights gate by gate, and the cell takes them as one matrix.
Values basic_integer_lstm(const Operation& op) {
  constexpr size_t input_weights = 1;
  constexpr size_t recurrent_weights = 5;
  constexpr size_t biases = 9;
  constexpr size_t cell = 13;
  constexpr size_t last_output = 14;
  const Quantization bytes{{1.0F / 128}, {128}};
  const Quantization cells{{0x1p-11F}, {0}};
  require(op.input(0).quantization == bytes && op.input(last_output).quantization == bytes &&
              op.output(1).quantization == bytes && op.input(cell).quantization == cells &&
              op.output(0).quantization == cells,
          "the input and outputs must span -1 to 1, and the cell states -16 to 16");
  Values matrices;
  Values gate_biases;
  // The matrix has the cell gate before the forget gate.
  for (const size_t gate : {0, 2, 1, 3}) {
    for (const size_t which : {input_weights + gate, recurrent_weights + gate})
      require(op.input(which).quantization == op.input(input_weights).quantization,
              "all weights must be quantised alike");
    matrices.push_back(concat({op[recurrent_weights + gate], op[input_weights + gate]}, -1));
    gate_biases.push_back(op[biases + gate]);
  }
  QuantizedOperand weights = quantized_operand(op, input_weights);
  weights.stored = concat(matrices, 0);
  const Values next =
      lower_basic_integer_lstm(concat({op[0], op[last_output]}, -1), weights,
                               concat(gate_biases, 0), weights.scale / 128.0, op[cell]);
  return {next[1], next[0]};
}

const Parameters bidirectional_lstm_inputs = {
    main_input,
    {"forward weights and biases", types::main, times(17)},
    {"backward weights and biases", types::main, times(17)},
    {"forward states", types::main, times(2)},
    {"backward states", types::main, times(2)},
    {"auxiliary input", types::main},
    {"forward auxiliary weights", types::main, times(4)},
    {"backward auxiliary weights", types::main, times(4)},
    activation_input,
    {"cell clip", types::float_scalar},
    {"projection clip", types::float_scalar},
    {"merge outputs", types::bool_scalar},
    {"time major", types::bool_scalar},
    {"forward layer norm weights", types::main, times(4)},
    {"backward layer norm weights", types::main, times(4)}};

const Parameters bidirectional_rnn_inputs = {main_input,
                                             {"forward weights and bias", types::main, times(3)},
                                             {"forward state", types::main},
                                             {"backward weights and bias", types::main, times(3)},
                                             {"backward state", types::main},
                                             {"auxiliary input", types::main},
                                             {"forward auxiliary weights", types::main},
                                             {"backward auxiliary weights", types::main},
                                             activation_input,
                                             {"time major", types::bool_scalar},
                                             {"merge outputs", types::bool_scalar}};

const Rule recurrent_table[] = {
    {FUSELET_OPERATION(BIDIRECTIONAL_SEQUENCE_LSTM), .main_types = types::floats,
     .signatures = {{.inputs = bidirectional_lstm_inputs,
                     .outputs = {{"merged output", types::main}},
                     .trailing_outputs = {{"states", types::main, times(4)}}},
                    {.inputs = bidirectional_lstm_inputs,
                     .outputs = {{"output of each direction", types::main, times(2)}},
                     .trailing_outputs = {{"states", types::main, times(4)}}}},
     .max_rank = 3, .lower = bidirectional_lstm, .has_optional_inputs = true},
    {FUSELET_OPERATION(BIDIRECTIONAL_SEQUENCE_RNN), .main_types = types::floats,
     .signatures = {{.inputs = bidirectional_rnn_inputs,
                     .outputs = {{"merged output", types::main}},
                     .trailing_outputs = {{"states", types::main, times(2)}}},
                    {.inputs = bidirectional_rnn_inputs,
                     .outputs = {{"output of each direction", types::main, times(2)}},
                     .trailing_outputs = {{"states", types::main, times(2)}}}},
     .max_rank = 3, .lower = bidirectional_rnn, .has_optional_inputs = true},
    {FUSELET_OPERATION(LSTM), .main_types = types::floats,
     .signatures = {{.inputs = {main_input,
                                {"input weights", types::main, times(4)},
                                {"recurrent weights", types::main, times(4)},
                                {"peephole weights", types::main, times(3)},
                                {"gate biases", types::main, times(4)},
                                {"projection weights", types::main},
                                {"projection bias", types::main},
                                {"hidden state", types::main},
                                {"cell state", types::main},
                                activation_input,
                                {"cell clip", types::float_scalar},
                                {"projection clip", types::float_scalar}},
                     .trailing_inputs = {{"layer norm weights", types::main, times(4)}},
                     .outputs = {{"scratch", types::main},
                                 {"hidden state", types::main},
                                 {"cell state", types::main},
                                 main_output}}},
     .max_rank = 2, .lower = one_lstm_step, .has_optional_inputs = true},
    {FUSELET_OPERATION(QUANTIZED_16BIT_LSTM), .main_types = types::quant8_unsigned,
     .signatures = {{.inputs = {main_input,
                                {"input weights", types::main, times(4)},
                                {"recurrent weights", types::main, times(4)},
                                {"gate biases", types::int32, times(4)},
                                {"cell state", types::quant16_symmetric},
                                {"last output", types::main}},
                     .outputs = {{"cell state", types::quant16_symmetric}, main_output}}},
     .max_rank = 2, .lower = basic_integer_lstm},
    {FUSELET_OPERATION(QUANTIZED_LSTM), .main_types = types::quant8_signed,
     .signatures = {{.inputs = {main_input,
                                {"input weights", types::quant8_symmetric, times(4)},
                                {"recurrent weights", types::quant8_symmetric, times(4)},
                                {"peephole weights", types::quant16_symmetric, times(3)},
                                {"gate biases", types::int32, times(4)},
                                {"projection weights", types::quant8_symmetric},
                                {"projection bias", types::int32},
                                {"hidden state", types::main},
                                {"cell state", types::quant16_symmetric},
                                {"layer norm weights", types::quant16_symmetric, times(4)},
                                {"cell clip", types::float32_scalar},
                                {"projection clip", types::float32_scalar},
                                {"gate scales", types::float32_scalar, times(4)},
                                {"hidden zero point", types::int32_scalar},
                                {"hidden scale", types::float32_scalar}},
                     .outputs = {{"hidden state", types::main},
                                 {"cell state", types::quant16_symmetric},
                                 main_output}}},
     .max_rank = 2, .lower = integer_lstm, .has_optional_inputs = true},
    {FUSELET_OPERATION(RNN), .main_types = types::floats,
     .signatures = {{.inputs = {main_input,
                                {"input weights", types::main},
                                {"recurrent weights", types::main},
                                {"bias", types::main},
                                {"hidden state", types::main},
                                activation_input},
                     .outputs = {{"hidden state", types::main}, main_output}}},
     .max_rank = 2, .lower = one_rnn_step},
    {FUSELET_OPERATION(SVDF), .main_types = types::floats,
     .signatures = {{.inputs = {main_input,
                                {"feature weights", types::main},
                                {"time weights", types::main},
                                {"bias", types::main},
                                {"state", types::main},
                                {"rank", types::int32_scalar},
                                activation_input},
                     .outputs = {{"state", types::main}, main_output}}},
     .max_rank = 2, .lower = svdf, .has_optional_inputs = true},
    {FUSELET_OPERATION(UNIDIRECTIONAL_SEQUENCE_LSTM), .main_types = types::floats,
     .signatures = {{.inputs = {main_input,
                                {"input weights", types::main, times(4)},
                                {"recurrent weights", types::main, times(4)},
                                {"peephole weights", types::main, times(3)},
                                {"gate biases", types::main, times(4)},
                                {"projection weights", types::main},
                                {"projection bias", types::main},
                                {"hidden state", types::main},
                                {"cell state", types::main},
                                activation_input,
                                {"cell clip", types::float_scalar},
                                {"projection clip", types::float_scalar},
                                {"time major", types::bool_scalar},
                                {"layer norm weights", types::main, times(4)}},
                     .outputs = {main_output},
                     .trailing_outputs = {{"states", types::main, times(2)}}}},
     .max_rank = 3, .lower = sequence_lstm, .has_optional_inputs = true},
    {FUSELET_OPERATION(UNIDIRECTIONAL_SEQUENCE_RNN), .main_types = types::floats,
     .signatures = {{.inputs = {main_input,
                                {"input weights", types::main},
                                {"recurrent weights", types::main},
                                {"bias", types::main},
                                {"hidden state", types::main},
                                activation_input,
                                {"time major", types::int32_scalar}},
                     .outputs = {main_output},
                     .trailing_outputs = {{"hidden state", types::main}}}},
     .max_rank = 3, .lower = sequence_rnn},
};

}  // namespace

std::span<const Rule> recurrent_rules() { return recurrent_table; }

}  // namespace fuselet::nnapi
