// Reads the operands of RNN, LSTM and SVDF, which TFLite and NNAPI list in the same order. A rule
// adds what the formats do differently: where the options come from, and where the new state goes.
#pragma once

#include <array>
#include <optional>

#include "import/common/operand_view.h"
#include "ops/sequence/quantized_lstm.h"
#include "ops/sequence/recurrent.h"

namespace fuselet {

/// The positions among an operator's inputs at which one direction finds its operands. The
/// sequence is always input 0.
struct CellPositions {
  /// The first of the weights and biases, which follow each other.
  size_t weights = 1;
  /// The hidden state. An LSTM's cell state is the next input.
  size_t state = 0;
  /// The second sequence that a bidirectional operator may have, and the first of its weights.
  std::optional<size_t> auxiliary_input{};
  size_t auxiliary_weights = 0;
  Direction direction = Direction::forward;
};

namespace cell_positions {

inline constexpr CellPositions rnn{.state = 4};
inline constexpr CellPositions forward_rnn{
    .state = 4, .auxiliary_input = 9, .auxiliary_weights = 10};
inline constexpr CellPositions backward_rnn{.weights = 5,
                                            .state = 8,
                                            .auxiliary_input = 9,
                                            .auxiliary_weights = 11,
                                            .direction = Direction::backward};

inline constexpr CellPositions lstm{.state = 18};
inline constexpr CellPositions forward_lstm{
    .state = 35, .auxiliary_input = 39, .auxiliary_weights = 40};
inline constexpr CellPositions backward_lstm{.weights = 18,
                                             .state = 37,
                                             .auxiliary_input = 39,
                                             .auxiliary_weights = 44,
                                             .direction = Direction::backward};

inline constexpr size_t svdf_state = 4;

}  // namespace cell_positions

/// What TFLite has in an operator's options, and NNAPI in scalar operands. Each kind of cell uses
/// only the fields that apply to it.
struct CellOptions {
  Activation activation{};
  /// Whether a sequence is [steps, batch, features], and not [batch, steps, features]. An input of
  /// two axes is a single step.
  bool time_major = true;
  /// Whether floats get a zero point when they are quantised to meet 8-bit weights.
  bool asymmetric = false;

  /// An LSTM's bounds on its cell state and its projection. Only a positive one applies.
  double cell_clip = 0;
  double projection_clip = 0;
  /// The position of the first of an LSTM's four layer normalisation weights, if it takes them.
  std::optional<size_t> norm_weights{};
  /// Whether a vector of recurrent weights stands for a diagonal matrix.
  bool allows_diagonal_weights = false;
};

/// The quantisation of the values inside an integer LSTM.
struct LstmScales {
  /// Of each gate's sum before its layer normalisation.
  std::array<float, 4> gate_sums{};
  /// Of the hidden state before its projection.
  QuantizedOperand hidden{};
};

// These give the output sequence in the layout of the input, and the last states as [batch, width].
// They accept a state of any shape that has the right number of elements.

Recurrence lower_rnn(const OperandView& op, const CellPositions& at, const CellOptions& options);
Recurrence lower_lstm(const OperandView& op, const CellPositions& at, const CellOptions& options);
/// Its activation is always tanh.
Recurrence lower_integer_lstm(const OperandView& op, const CellPositions& at,
                              const CellOptions& options, const LstmScales& scales);

/// One step of the older 8-bit LSTM, with the results of `QuantizedBasicLstm`. `joined` is the
/// input and the last output side by side, and `weights` has the rows of all four gates.
Values lower_basic_integer_lstm(Value joined, const QuantizedOperand& weights, Value bias,
                                double bias_scale, Value cell);

struct SvdfStep {
  /// [batch, units].
  Value output;
  /// [batch, filters, memory]: the features that the output was computed from, the newest last.
  Value features;
};

/// One step of SVDF, in which each filter remembers its latest features and each unit weighs those
/// of `rank` filters. The state has one place per filter that the step does not read, and the past
/// features start at place `oldest`.
SvdfStep lower_svdf(const OperandView& op, int64_t rank, int64_t oldest,
                    const CellOptions& options);

/// An input with its one scale and zero point. `stored` is null if it is omitted.
QuantizedOperand quantized_operand(const OperandView& op, size_t which);

}  // namespace fuselet
