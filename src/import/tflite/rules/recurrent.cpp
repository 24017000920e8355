// Recurrent cells. Their state is in variable tensors, which each run updates.
#include "import/common/recurrent_cells.h"
#include "import/tflite/table.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

/// The options that every kind of cell has. Those of a single step have no `time_major`.
template <class Options>
CellOptions cell_options(const Operation& op) {
  const schema::Activation kind = op.option(&Options::activation);
  CellOptions options{.activation = [&op, kind](Value x) { return op.activate(x, kind); },
                      .asymmetric = op.option(&Options::asymmetric)};
  if constexpr (requires { &Options::time_major; })
    options.time_major = op.option(&Options::time_major);
  return options;
}

/// Writes the last states to their variable tensors, and returns the output sequence.
Value keep_state(const Operation& op, const CellPositions& at, const Recurrence& last) {
  op.update(at.state, last.hidden);
  if (last.cell) op.update(at.state + 1, last.cell);
  return last.sequence;
}

template <class Options>
Value rnn_direction(const Operation& op, const CellPositions& at) {
  return keep_state(op, at, lower_rnn(op, at, cell_options<Options>(op)));
}

/// The intermediate tensors give the quantisation of the four gates' sums, and then that of the
/// hidden state. Only a gate with a layer normalisation needs its own.
LstmScales intermediate_scales(const Operation& op, std::optional<size_t> norm_weights) {
  const auto intermediate = [&](size_t which) {
    const TensorTypes& types = op.intermediates();
    require(which < types.size() && is_quantized(types[which]),
            "an integer LSTM needs the scale of its intermediate tensor {}", which);
    const Quantization& quantization = types[which].quantization;
    return QuantizedOperand{{}, quantization.scales[0], quantization.zero_points[0]};
  };
  LstmScales scales{.hidden = intermediate(4)};
  for (size_t gate = 0; gate < scales.gate_sums.size(); ++gate) {
    if (norm_weights && op.has(*norm_weights + gate))
      scales.gate_sums[gate] = intermediate(gate).scale;
  }
  return scales;
}

/// The integer and the basic LSTM have tanh built in.
template <class Options>
void require_tanh(const Operation& op) {
  const schema::Activation activation = op.option(&Options::activation);
  require(activation == schema::Activation::tanh,
          "its fused activation is {}, but this kind of LSTM supports only tanh",
          schema::EnumNameActivation(activation));
}

template <class Options>
Value lstm_direction(const Operation& op, const CellPositions& at) {
  CellOptions options = cell_options<Options>(op);
  options.cell_clip = op.option(&Options::cell_clip);
  options.projection_clip = op.option(&Options::projection_clip);
  options.allows_diagonal_weights = true;
  // The layer normalisation follows the two states. The bidirectional operator has none.
  if (!at.auxiliary_input) options.norm_weights = at.state + 2;
  if (is_float(op[0].dtype())) {
    // The converter leaves them for calibration. A float cell rounds nothing to their scales.
    op.ignore_intermediates();
    return keep_state(op, at, lower_lstm(op, at, options));
  }
  require_tanh<Options>(op);
  const LstmScales scales = intermediate_scales(op, options.norm_weights);
  return keep_state(op, at, lower_integer_lstm(op, at, options, scales));
}

/// The older LSTM: (x, output, weights, bias, cell) -> (output, cell, and two temporary tensors).
Values basic_lstm(const Operation& op) {
  require_tanh<schema::LstmOptionsT>(op);
  // This cell quantises nothing at run time.
  op.ignore(&schema::LstmOptionsT::asymmetric);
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
    op.require_rank(2, 2);
    results = lower_basic_integer_lstm(joined, quantized_operand(op, 2), op[3],
                                       quantized_operand(op, 3).scale, op[4]);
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
  return {lstm_direction<schema::LstmOptionsT>(op, cell_positions::lstm)};
}

Value sequence_lstm(const Operation& op) {
  return lstm_direction<schema::SequenceLstmOptionsT>(op, cell_positions::lstm);
}

template <class Options>
Value rnn(const Operation& op) {
  return rnn_direction<Options>(op, cell_positions::rnn);
}

template <class Options>
Values both_ways(const Operation& op, Value (*direction)(const Operation&, const CellPositions&),
                 const CellPositions& forward, const CellPositions& backward) {
  require(is_float(op[0].dtype()), "the input {} must be floats", op[0]);
  Values outputs{direction(op, forward), direction(op, backward)};
  return op.option(&Options::merge_outputs) ? Values{concat(std::move(outputs), -1)} : outputs;
}

Values bidirectional_lstm(const Operation& op) {
  using Options = schema::BidirectionalLstmOptionsT;
  return both_ways<Options>(op, lstm_direction<Options>, cell_positions::forward_lstm,
                            cell_positions::backward_lstm);
}

Values bidirectional_rnn(const Operation& op) {
  using Options = schema::BidirectionalRnnOptionsT;
  return both_ways<Options>(op, rnn_direction<Options>, cell_positions::forward_rnn,
                            cell_positions::backward_rnn);
}

/// The state holds the features of the last step, so the oldest of them is no longer needed.
Value svdf(const Operation& op) {
  using Options = schema::SvdfOptionsT;
  const SvdfStep step =
      lower_svdf(op, op.option(&Options::rank), /*oldest=*/1, cell_options<Options>(op));
  op.update(cell_positions::svdf_state, step.features);
  return step.output;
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
    {"RNN", rnn<schema::RnnOptionsT>},
    {"SVDF", svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm, lstm_lacks},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", rnn<schema::SequenceRnnOptionsT>},
};

}  // namespace

std::span<const Rule> recurrent_rules() { return recurrent_table; }

}  // namespace fuselet::tflite
