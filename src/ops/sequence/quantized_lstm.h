// LSTMs in integers, by the fixed-point recipes of TFLite and NNAPI. The products with the input
// are an ordinary `MatMul` over all steps, and the recurrence is an operator of its own.
#pragma once

#include <array>

#include "graph/graph.h"

namespace fuselet {

/// Integers that stand for scale * (stored - zero_point). `stored` is null if they are left out.
struct QuantizedOperand {
  Value stored{};
  float scale = 1;
  int32_t zero_point = 0;
};

struct QuantizedGate {
  /// int8 [cells, inputs] and [cells, outputs].
  QuantizedOperand input_weights{};
  QuantizedOperand recurrent_weights{};
  /// int16 [cells], both optional. `norm` has the factors of a layer normalisation.
  QuantizedOperand peephole{};
  QuantizedOperand norm{};
  /// int32 [cells].
  Value bias{};
  /// Of the 16-bit sum that is normalised. Unused without `norm`.
  float sum_scale = 0;
};

struct QuantizedLstmWeights {
  /// Input, forget, cell and output. Without weights, the input gate is 1 less the forget gate.
  std::array<QuantizedGate, 4> gates{};
  /// The scale and zero point of the int8 result before any projection.
  QuantizedOperand hidden{};
  /// int8 [outputs, cells] and int32 [outputs], both optional.
  QuantizedOperand projection{};
  Value projection_bias{};
  /// Real bounds on magnitudes, or 0 for none.
  float cell_clip = 0;
  float projection_clip = 0;
};

/// Runs over int8 `x` [steps, batch, inputs], from the int8 `output` [batch, outputs] and the int16
/// `cell` [batch, cells], whose scale is a power of two. Returns the outputs of all steps, and the
/// last output and cell.
Values quantized_lstm(const QuantizedOperand& x, const QuantizedOperand& output,
                      const QuantizedOperand& cell, const QuantizedLstmWeights& weights);

/// (sums, cell) -> (output, cell, the sums in 16 bits): one step of the older LSTM, which has one
/// matrix for all. The int32 sums [batch, 4 * cells] are in units of `sum_scale`, and ordered
/// input, cell, forget, output. The int16 cell has four integer bits, and the uint8 output is 128 *
/// y + 128.
struct QuantizedBasicLstm {
  static constexpr std::string_view name = "QuantizedBasicLstm";
  double sum_scale = 1;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

}  // namespace fuselet
