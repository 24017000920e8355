// Recurrent cells. Their state is in variable tensors, which each run updates.
#include "ops/recurrent.h"
#include "import/tflite/rules/weights.h"
#include "import/tflite/table.h"
#include "ops/concat.h"
#include "ops/quantize.h"
#include "ops/quantized_lstm.h"
#include "ops/rearrange.h"
#include "ops/view.h"

namespace fuselet::tflite {
namespace {

/// Where one direction finds its operands.
struct Operands {
  /// The first weights, which the others follow.
  size_t weights = 1;
  size_t state = 0;
  /// The first weights of the auxiliary input, and that input. 0 if the operator has none.
  size_t auxiliary_weights = 0;
  size_t auxiliary = 0;
  Direction direction = Direction::forward;
};

// An LSTM's operands, from its first weights. Gates come in the order input, forget, cell, output,
// and the cell gate has no peephole.
constexpr size_t recurrent_weights = 4;
constexpr size_t peepholes = 8;
constexpr size_t biases = 11;
constexpr size_t projection = 15;
constexpr size_t norms = 19;

/// A single step has no axis of time.
Value time_first(Value x, bool time_major) {
  require(x.rank() == 2 || x.rank() == 3, "the input {} must have 2 or 3 axes", x);
  return x.rank() == 2 ? unsqueeze(x, {0}) : move_axis(x, time_major ? 0 : 1, 0);
}

Value like_input(const Operation& op, Value sequence, bool time_major) {
  return op[0].rank() == 2 ? squeeze(sequence, {0}) : move_axis(sequence, 0, time_major ? 0 : 1);
}

Value optional_real(const Operation& op, size_t which) {
  return op.has(which) ? Weights::of(op, which).real() : Value{};
}

/// Without weights of its own, an auxiliary input is the backward direction's only one.
Value sequence_of(const Operation& op, const Operands& at, size_t any_gate, bool time_major) {
  const bool has_auxiliary = at.auxiliary != 0 && op.has(at.auxiliary);
  if (has_auxiliary && op.has(at.auxiliary_weights + any_gate)) {
    return time_first(concat({op[0], op[at.auxiliary]}, -1), time_major);
  }
  return time_first(op[has_auxiliary && at.direction == Direction::backward ? at.auxiliary : 0],
                    time_major);
}

Value input_weights(const Operation& op, const Operands& at, size_t gate) {
  const Value own = optional_real(op, at.weights + gate);
  if (at.auxiliary == 0 || !op.has(at.auxiliary) || !op.has(at.auxiliary_weights + gate))
    return own;
  return concat({own, optional_real(op, at.auxiliary_weights + gate)}, -1);
}

Value state_of(const Operation& op, size_t which, int64_t batch, int64_t width) {
  require(op[which].size() == checked_mul(batch, width),
          "the state {} must have {} elements for each of {} sequences", op[which], width, batch);
  return reshape(op[which], {batch, width});
}

Activation activation_of(const Operation& op, schema::Activation kind) {
  return [&op, kind](Value x) { return op.activate(x, kind); };
}

template <class Options>
Value run_rnn(const Operation& op, const Operands& at, bool time_major) {
  const RnnCell cell{{input_weights(op, at, 0), optional_real(op, at.weights + 1),
                      optional_real(op, at.weights + 2)},
                     activation_of(op, op.option(&Options::activation)),
                     dynamic_range(op, at.weights, op.option(&Options::asymmetric))};
  const Value x = sequence_of(op, at, 0, time_major);
  const Recurrence last =
      recur(cell, {x, state_of(op, at.state, x.extent(1), op[at.weights].extent(0))}, at.direction);
  op.update(at.state, last.hidden);
  return like_input(op, last.sequence, time_major);
}

QuantizedOperand quantized_operand(const Operation& op, size_t which) {
  if (!op.has(which)) return {};
  const Quantization& quantization = op.declared().input(which).quantization;
  require(quantization.scales.size() == 1, "{} must have one scale", op[which]);
  return {op[which], quantization.scales[0], quantization.zero_points[0]};
}

/// The quantisation of a value inside the cell: the four gates' sums, and then the hidden state.
QuantizedOperand intermediate(const Operation& op, size_t which) {
  const TensorTypes& types = op.intermediates();
  require(which < types.size() && is_quantized(types[which]),
          "an integer LSTM needs the scale of its intermediate tensor {}", which);
  return {{}, types[which].quantization.scales[0], types[which].quantization.zero_points[0]};
}

size_t peephole_of(size_t gate) { return peepholes + std::min<size_t>(gate, 2); }

/// The integer and the basic LSTM have tanh built in, and quantise nothing at run time.
template <class Options>
void require_plain_cell(const Operation& op) {
  const schema::Activation activation = op.option(&Options::activation);
  require(activation == schema::Activation::tanh,
          "its fused activation is {}, but this kind of LSTM supports only tanh",
          schema::EnumNameActivation(activation));
  op.ignore(&Options::asymmetric);
}

template <class Options>
Recurrence run_integer_lstm(const Operation& op, const Operands& at, const Recurrence& input) {
  require_plain_cell<Options>(op);
  const auto operand = [&](size_t offset) { return quantized_operand(op, at.weights + offset); };
  const auto bias = [&](size_t offset) {
    return op.has(at.weights + offset) ? op[at.weights + offset] : Value{};
  };
  QuantizedLstmWeights weights{.hidden = intermediate(op, 4),
                               .projection = operand(projection),
                               .projection_bias = bias(projection + 1),
                               .cell_clip = op.option(&Options::cell_clip),
                               .projection_clip = op.option(&Options::projection_clip)};
  for (size_t i = 0; i < weights.gates.size(); ++i) {
    weights.gates[i] = {operand(i),
                        operand(recurrent_weights + i),
                        i == 2 ? QuantizedOperand{} : operand(peephole_of(i)),
                        operand(norms + i),
                        bias(biases + i),
                        op.has(at.weights + norms + i) ? intermediate(op, i).scale : 0};
  }
  const auto holding = [&](size_t which, Value stored) {
    QuantizedOperand result = quantized_operand(op, which);
    result.stored = stored;
    return result;
  };
  const Values last = quantized_lstm(holding(0, input.sequence), holding(at.state, input.hidden),
                                     holding(at.state + 1, input.cell), weights);
  return {last[0], last[1], last[2]};
}

template <class Options>
LstmCell float_lstm_cell(const Operation& op, const Operands& at) {
  // The converter leaves them for calibration. A float cell rounds nothing to their scales.
  op.ignore_intermediates();
  const auto real = [&](size_t offset) { return optional_real(op, at.weights + offset); };
  const auto gate = [&](size_t i) {
    Value recurrent = real(recurrent_weights + i);
    if (recurrent && recurrent.rank() == 1)
      recurrent = diagonal_matrix(recurrent, scalar_like(recurrent, 0));
    return Gate{input_weights(op, at, i), recurrent, real(biases + i),
                i == 2 ? Value{} : real(peephole_of(i)),
                at.auxiliary == 0 ? real(norms + i) : Value{}};
  };
  const auto bound = [](double clip) { return clip > 0 ? clip : infinity; };
  return {.input = gate(0),
          .forget = gate(1),
          .candidate = gate(2),
          .output = gate(3),
          .candidate_activation = activation_of(op, op.option(&Options::activation)),
          .cell_activation = activation_of(op, op.option(&Options::activation)),
          .cell_clip = bound(op.option(&Options::cell_clip)),
          .projection = real(projection),
          .projection_bias = real(projection + 1),
          .projection_clip = bound(op.option(&Options::projection_clip)),
          .range = dynamic_range(op, at.weights + 1, op.option(&Options::asymmetric))};
}

template <class Options>
Value run_lstm(const Operation& op, const Operands& at, bool time_major) {
  const Value x = sequence_of(op, at, 1, time_major);
  const int64_t width = op[at.weights + recurrent_weights + 1].extent(-1);
  const Recurrence input{x, state_of(op, at.state, x.extent(1), width),
                         state_of(op, at.state + 1, x.extent(1), op[at.weights + 1].extent(0))};
  const Recurrence last = is_float(x.dtype())
                              ? recur(float_lstm_cell<Options>(op, at), input, at.direction)
                              : run_integer_lstm<Options>(op, at, input);
  op.update(at.state, last.hidden);
  op.update(at.state + 1, last.cell);
  return like_input(op, last.sequence, time_major);
}

/// The older LSTM: (x, output, weights, bias, cell) -> (output, cell, and two temporary tensors).
Values basic_lstm(const Operation& op) {
  require_plain_cell<schema::LstmOptionsT>(op);
  const Value joined = concat({op[0], op[1]}, -1);
  Values results;
  if (is_float(joined.dtype())) {
    const Value sums = fully_connected(joined, op[2], op[3]);
    const Values gates = split(sums, -1, Ints(4, op[4].extent(-1)));
    const Value cell =
        logistic(gates[0]) * hyperbolic_tangent(gates[1]) + logistic(gates[2]) * op[4];
    results = {logistic(gates[3]) * hyperbolic_tangent(cell), cell, sums};
  } else {
    require(quantized_operand(op, 4).scale == 0x1p-11F, "the cell {} must have the scale 2^-11",
            op[4]);
    const Value sums = emit(MatMul{.transposed_weights = true},
                            {joined, op[2], op[3], scalar_like(joined, 128),
                             scalar_like(op[2], quantized_operand(op, 2).zero_point)});
    results = op.graph().add(QuantizedBasicLstm{quantized_operand(op, 3).scale}, {sums, op[4]});
  }
  op.update(1, results[0]);
  op.update(4, results[1]);
  return {results[0], results[1], joined, results[2]};
}

Values lstm(const Operation& op) {
  const schema::LstmKernel kernel = op.option(&schema::LstmOptionsT::kernel);
  if (kernel == schema::LstmKernel::basic) return basic_lstm(op);
  require(kernel == schema::LstmKernel::full, "there is no kernel_type {}",
          static_cast<int>(kernel));
  return {run_lstm<schema::LstmOptionsT>(op, {.state = 18}, true)};
}

Value sequence_lstm(const Operation& op) {
  using Options = schema::SequenceLstmOptionsT;
  return run_lstm<Options>(op, {.state = 18}, op.option(&Options::time_major));
}

template <class Options>
Values both_ways(const Operation& op, Value (*run)(const Operation&, const Operands&, bool),
                 const Operands& forward, const Operands& backward) {
  require(is_float(op[0].dtype()), "the input {} must be floats", op[0]);
  Values outputs{run(op, forward, op.option(&Options::time_major)),
                 run(op, backward, op.option(&Options::time_major))};
  return op.option(&Options::merge_outputs) ? Values{concat(std::move(outputs), -1)} : outputs;
}

Values bidirectional_lstm(const Operation& op) {
  using Options = schema::BidirectionalLstmOptionsT;
  return both_ways<Options>(op, run_lstm<Options>, {1, 35, 40, 39},
                            {18, 37, 44, 39, Direction::backward});
}

Values bidirectional_rnn(const Operation& op) {
  using Options = schema::BidirectionalRnnOptionsT;
  return both_ways<Options>(op, run_rnn<Options>, {1, 4, 10, 9},
                            {5, 8, 11, 9, Direction::backward});
}

Value sequence_rnn(const Operation& op) {
  using Options = schema::SequenceRnnOptionsT;
  return run_rnn<Options>(op, {.state = 4}, op.option(&Options::time_major));
}

/// Each filter keeps its latest features, and a unit weighs those of `rank` filters.
Value svdf(const Operation& op) {
  using Options = schema::SvdfOptionsT;
  const Extent batch = op[0].extent(0);
  const int64_t filters = op[2].extent(0);
  const int64_t memory = op[2].extent(1);
  const int64_t rank = op.option(&Options::rank);
  require(rank > 0 && filters > 0 && filters % rank == 0 && memory > 0,
          "the time weights {} do not form units of rank {}", op[2], rank);
  const int64_t units = filters / rank;
  const int64_t taps = rank * memory;

  Value features = matmul(op.real(0), Weights::of(op, 1).real(), {}, {.transposed_weights = true},
                          dynamic_range(op, 1, op.option(&Options::asymmetric)));
  const TensorType& stored = op.declared().input(4);
  if (is_quantized(stored)) features = quantize(features, stored.dtype, stored.quantization);
  const Value past = reshape(state_of(op, 4, batch, filters * memory), {batch, filters, memory});
  const Value state = concat({slice(past, 2, 1, memory - 1), unsqueeze(features, {2})}, 2);
  op.update(4, state);

  const Value by_unit = op.real(4, move_axis(reshape(state, {batch, units, taps}), 1, 2));
  const Value y = conv(by_unit, reshape(Weights::of(op, 2).real(), {units, taps, 1}),
                       real_bias(op, 3, product_units(op, 4, 2)), {{{.size = taps}}, units});
  return op.activate(squeeze(y, {1}), op.option(&Options::activation));
}

std::string_view lstm_lacks(const Declaration& op) {
  const bool integers = is_integer(op.input(0).dtype);
  if (integers && op.intermediates.size() == 12) return "8-bit gates";
  return integers && op.input(0).dtype == DataType::int16 ? "int16 inputs" : "";
}

constexpr Rule recurrent_table[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm},
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn},
    {"LSTM", lstm, lstm_lacks},
    {"RNN",
     [](const Operation& op) { return run_rnn<schema::RnnOptionsT>(op, {.state = 4}, true); }},
    {"SVDF", svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm, lstm_lacks},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn},
};

}  // namespace

std::span<const Rule> recurrent_rules() { return recurrent_table; }

}  // namespace fuselet::tflite
