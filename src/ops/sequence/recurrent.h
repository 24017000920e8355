// Recurrent layers on floats. One product projects the whole input, and an `Lstm`, a `Gru` or a
// `Scan` takes the steps.
#pragma once

#include <functional>

#include "ops/math/elementwise.h"
#include "ops/quantization/dynamic_range.h"

namespace fuselet {

using Activation = std::function<Value(Value)>;

inline Value logistic(Value x) { return compute(ScalarOp::sigmoid, {x}); }
inline Value hyperbolic_tangent(Value x) { return compute(ScalarOp::tanh, {x}); }

/// activation(x * input_weights' + hidden * hidden_weights' + bias).
struct Gate {
  /// [units, features] and [units, width of the hidden state].
  Value input_weights{};
  Value hidden_weights{};
  /// These are [units], and may be left out.
  Value bias{};
  /// In an LSTM, the cell state times this joins the sum.
  Value peephole{};
  /// In an LSTM, the sum is normalised over the units and multiplied by this before its bias.
  Value norm_scale{};
};

/// What a layer reads or, without `lengths`, what it gives.
struct Recurrence {
  /// [steps, batch, features].
  Value sequence{};
  /// [batch, width]. Zeros where left out. Only an LSTM has a cell state.
  Value hidden{};
  Value cell{};
  /// [batch], if the sequences differ in length. Past its end, a sequence's outputs are 0 and its
  /// state stays as it is.
  Value lengths{};
};

enum class Direction : uint8_t { forward, backward };

struct RnnCell {
  Gate gate{};
  Activation activation = hyperbolic_tangent;
  /// For weights that are dequantised bytes.
  DynamicRange range = DynamicRange::none;
};

struct GruCell {
  Gate update{};
  Gate reset{};
  Gate candidate{};
  /// Whether the reset gate scales the candidate's product with the hidden state, plus
  /// `hidden_bias`, instead of the state itself.
  bool resets_product = false;
  Value hidden_bias{};
  Activation gate_activation = logistic;
  Activation candidate_activation = hyperbolic_tangent;
};

struct LstmCell {
  /// One of these two may have no weights. It is then 1 minus the other.
  Gate input{};
  Gate forget{};
  Gate candidate{};
  Gate output{};
  Activation gate_activation = logistic;
  Activation candidate_activation = hyperbolic_tangent;
  Activation cell_activation = hyperbolic_tangent;
  /// Bounds the magnitude of the cell state.
  double cell_clip = infinity;
  /// [width of the hidden state, units] and its bias, both of which may be left out.
  Value projection{};
  Value projection_bias{};
  /// Bounds the magnitude of the hidden state, if there is a projection.
  double projection_clip = infinity;
  DynamicRange range = DynamicRange::none;
};

/// The hidden state after each step, in the input's order, and the states after the last one run.
Recurrence recur(const RnnCell& cell, const Recurrence& input, Direction direction);
Recurrence recur(const GruCell& cell, const Recurrence& input, Direction direction);
Recurrence recur(const LstmCell& cell, const Recurrence& input, Direction direction);

}  // namespace fuselet
