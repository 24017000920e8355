#include "import/common/recurrent_cells.h"

#include "import/common/weights.h"
#include "ops/movement/concat.h"
#include "ops/movement/rearrange.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet {
namespace {

/// The order in which an LSTM lists the operands of its gates.
enum LstmGate : size_t { input_gate, forget_gate, cell_gate, output_gate };

/// The positions of an LSTM's weights and biases, counted from `CellPositions::weights`.
namespace lstm_offset {
constexpr size_t recurrent_weights = 4;
constexpr size_t peepholes = 8;
constexpr size_t biases = 11;
constexpr size_t projection = 15;
constexpr size_t projection_bias = 16;
}  // namespace lstm_offset

/// The position of a gate's peephole weights. The cell gate has none.
std::optional<size_t> peephole_position(const CellPositions& at, size_t gate) {
  if (gate == cell_gate) return std::nullopt;
  return at.weights + lstm_offset::peepholes + (gate > cell_gate ? gate - 1 : gate);
}

std::optional<size_t> norm_position(const CellOptions& options, size_t gate) {
  return options.norm_weights ? std::optional(*options.norm_weights + gate) : std::nullopt;
}

Value optional_weights(const OperandView& op, std::optional<size_t> which) {
  return which && op.has(*which) ? Weights::of(op, *which).real() : Value{};
}

/// Floats in the type that the format computes in, and integers as they are stored.
Value cell_input(const OperandView& op, size_t which) {
  return is_float(op[which].dtype()) ? op.real(which) : op[which];
}

bool has_auxiliary_input(const OperandView& op, const CellPositions& at) {
  return at.auxiliary_input && op.has(*at.auxiliary_input);
}

/// The input as [steps, batch, features]. An auxiliary input adds features if `gate` has weights
/// for it. Otherwise it replaces the input of the backward direction.
Value sequence_of(const OperandView& op, const CellPositions& at, size_t gate, bool time_major) {
  Value x = cell_input(op, 0);
  if (has_auxiliary_input(op, at)) {
    if (op.has(at.auxiliary_weights + gate)) {
      x = concat({x, cell_input(op, *at.auxiliary_input)}, -1);
    } else if (at.direction == Direction::backward) {
      x = cell_input(op, *at.auxiliary_input);
    }
  }
  require(x.rank() == 2 || x.rank() == 3, "the input {} must have 2 or 3 axes", x);
  return x.rank() == 2 ? unsqueeze(x, {0}) : move_axis(x, time_major ? 0 : 1, 0);
}

Recurrence in_input_layout(const OperandView& op, Recurrence last, bool time_major) {
  last.sequence = op[0].rank() == 2 ? squeeze(last.sequence, {0})
                                    : move_axis(last.sequence, 0, time_major ? 0 : 1);
  return last;
}

/// A gate's weights for the features of `sequence_of`. Null if the gate is omitted.
Value input_weights_of(const OperandView& op, const CellPositions& at, size_t gate) {
  const Value own = optional_weights(op, at.weights + gate);
  if (!own || !has_auxiliary_input(op, at) || !op.has(at.auxiliary_weights + gate)) return own;
  return concat({own, optional_weights(op, at.auxiliary_weights + gate)}, -1);
}

Value state_of(const OperandView& op, size_t which, Extent batch, Extent width) {
  require(op[which].size() == batch * width,
          "the state {} must have {} elements for each of {} sequences", op[which], width, batch);
  return reshape(cell_input(op, which), {batch, width});
}

/// The forget gate gives the states their widths, since the input gate may be omitted.
Recurrence lstm_input(const OperandView& op, const CellPositions& at, bool time_major) {
  const Value x = sequence_of(op, at, forget_gate, time_major);
  const Extent width = op[at.weights + lstm_offset::recurrent_weights + forget_gate].extent(-1);
  const Extent units = op[at.weights + forget_gate].extent(0);
  return {.sequence = x,
          .hidden = state_of(op, at.state, x.extent(1), width),
          .cell = state_of(op, at.state + 1, x.extent(1), units)};
}

Gate lstm_gate(const OperandView& op, const CellPositions& at, const CellOptions& options,
               LstmGate gate) {
  require(gate == input_gate || op.has(at.weights + gate), "only the input gate can be omitted");
  Value recurrent = optional_weights(op, at.weights + lstm_offset::recurrent_weights + gate);
  if (options.allows_diagonal_weights && recurrent && recurrent.rank() == 1)
    recurrent = diagonal_matrix(recurrent, scalar_like(recurrent, 0));
  return {.input_weights = input_weights_of(op, at, gate),
          .hidden_weights = recurrent,
          .bias = optional_weights(op, at.weights + lstm_offset::biases + gate),
          .peephole = optional_weights(op, peephole_position(at, gate)),
          .norm_scale = optional_weights(op, norm_position(options, gate))};
}

}  // namespace

QuantizedOperand quantized_operand(const OperandView& op, size_t which) {
  if (!op.has(which)) return {};
  const Quantization& quantization = op.input(which).quantization;
  require(quantization.scales.size() == 1, "{} must have one scale", op[which]);
  return {op[which], quantization.scales[0], quantization.zero_points[0]};
}

Recurrence lower_rnn(const OperandView& op, const CellPositions& at, const CellOptions& options) {
  const RnnCell cell{.gate = {.input_weights = input_weights_of(op, at, 0),
                              .hidden_weights = Weights::of(op, at.weights + 1).real(),
                              .bias = optional_weights(op, at.weights + 2)},
                     .activation = options.activation,
                     .range = dynamic_range(op, at.weights, options.asymmetric)};
  const Value x = sequence_of(op, at, 0, options.time_major);
  const Recurrence input{.sequence = x,
                         .hidden = state_of(op, at.state, x.extent(1), op[at.weights].extent(0))};
  return in_input_layout(op, recur(cell, input, at.direction), options.time_major);
}

Recurrence lower_lstm(const OperandView& op, const CellPositions& at, const CellOptions& options) {
  const Recurrence input = lstm_input(op, at, options.time_major);
  const auto bound = [](double clip) { return clip > 0 ? clip : infinity; };
  const LstmCell cell{
      .input = lstm_gate(op, at, options, input_gate),
      .forget = lstm_gate(op, at, options, forget_gate),
      .candidate = lstm_gate(op, at, options, cell_gate),
      .output = lstm_gate(op, at, options, output_gate),
      .candidate_activation = options.activation,
      .cell_activation = options.activation,
      .cell_clip = bound(options.cell_clip),
      .projection = optional_weights(op, at.weights + lstm_offset::projection),
      .projection_bias = optional_weights(op, at.weights + lstm_offset::projection_bias),
      .projection_clip = bound(options.projection_clip),
      .range = dynamic_range(op, at.weights + forget_gate, options.asymmetric)};
  return in_input_layout(op, recur(cell, input, at.direction), options.time_major);
}

Recurrence lower_integer_lstm(const OperandView& op, const CellPositions& at,
                              const CellOptions& options, const LstmScales& scales) {
  const Recurrence input = lstm_input(op, at, options.time_major);
  const auto operand = [&](std::optional<size_t> which) {
    return which ? quantized_operand(op, *which) : QuantizedOperand{};
  };
  QuantizedLstmWeights weights{
      .hidden = scales.hidden,
      .projection = operand(at.weights + lstm_offset::projection),
      .projection_bias = op.optional(at.weights + lstm_offset::projection_bias),
      .cell_clip = static_cast<float>(options.cell_clip),
      .projection_clip = static_cast<float>(options.projection_clip)};
  for (size_t gate = 0; gate < weights.gates.size(); ++gate) {
    weights.gates[gate] = {
        .input_weights = operand(at.weights + gate),
        .recurrent_weights = operand(at.weights + lstm_offset::recurrent_weights + gate),
        .peephole = operand(peephole_position(at, gate)),
        .norm = operand(norm_position(options, gate)),
        .bias = op.optional(at.weights + lstm_offset::biases + gate),
        .sum_scale = scales.gate_sums[gate]};
  }
  const auto reshaped = [&](size_t which, Value stored) {
    QuantizedOperand result = operand(which);
    result.stored = stored;
    return result;
  };
  const Values last = quantized_lstm(reshaped(0, input.sequence), reshaped(at.state, input.hidden),
                                     reshaped(at.state + 1, input.cell), weights);
  return in_input_layout(op, {.sequence = last[0], .hidden = last[1], .cell = last[2]},
                         options.time_major);
}

Values lower_basic_integer_lstm(Value joined, const QuantizedOperand& weights, Value bias,
                                double bias_scale, Value cell) {
  const Value sums = emit(MatMul{.transposed_weights = true},
                          {joined, weights.stored, bias, scalar_like(joined, 128),
                           scalar_like(weights.stored, weights.zero_point)});
  return joined.graph().add(QuantizedBasicLstm{bias_scale}, {sums, cell});
}

SvdfStep lower_svdf(const OperandView& op, int64_t rank, int64_t oldest,
                    const CellOptions& options) {
  constexpr size_t feature_weights = 1;
  constexpr size_t time_weights = 2;
  constexpr size_t bias = 3;
  constexpr size_t state = cell_positions::svdf_state;
  const Extent batch = op[0].extent(0);
  const int64_t filters = op[time_weights].extent(0);
  const int64_t memory = op[time_weights].extent(1);
  require(rank > 0 && filters > 0 && filters % rank == 0 && memory > 0,
          "the time weights {} do not form units of rank {}", op[time_weights], rank);
  const int64_t units = filters / rank;
  const int64_t taps = rank * memory;

  Value newest =
      matmul(op.real(0), Weights::of(op, feature_weights).real(), {}, {.transposed_weights = true},
             dynamic_range(op, feature_weights, options.asymmetric));
  const TensorType& stored = op.input(state);
  if (is_quantized(stored)) newest = quantize(newest, stored.dtype, stored.quantization);
  const Value past =
      reshape(state_of(op, state, batch, filters * memory), {batch, filters, memory});
  const Value features = concat({slice(past, 2, oldest, memory - 1), unsqueeze(newest, {2})}, 2);

  // Each unit is one channel of a depthwise convolution whose window covers all of its features.
  const Value by_unit = op.real(state, move_axis(reshape(features, {batch, units, taps}), 1, 2));
  const Value y =
      conv(by_unit, reshape(Weights::of(op, time_weights).real(), {units, taps, 1}),
           real_bias(op, bias, product_units(op, state, time_weights), DataType::float32),
           {{{.size = taps}}, units});
  return {.output = options.activation(squeeze(y, {1})), .features = features};
}

}  // namespace fuselet
