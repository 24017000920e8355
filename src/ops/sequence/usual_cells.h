// The LSTM and the GRU as nearly all models have them, for which a backend may have a step.
#pragma once

#include "graph/graph.h"

namespace fuselet {

// Both take the input's share of the sums as [steps, batch, gates * units], with at least one step,
// the recurrent weights [gates * units, units], and the first hidden state [batch, units]. Both
// give the hidden state after each step, and the last one. The gates are logistic, and the rest is
// tanh.

/// Its gates are the candidate, output, input and forget. It also takes the first cell state, and
/// gives the last. Weights that are bytes come with two more inputs: a float32 scale and zero point
/// for each row.
struct Lstm {
  static constexpr std::string_view name = "Lstm";
  static constexpr bool folds = false;
  bool is_backward = false;

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

/// Its gates are the update, reset and candidate. It also takes a bias [3 * units] for the product
/// with the hidden state, of which the reset gate scales the candidate's part.
struct Gru {
  static constexpr std::string_view name = "Gru";
  static constexpr bool folds = false;
  bool is_backward = false;

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

}  // namespace fuselet
