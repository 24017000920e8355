// Random draws.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// (logits [batch, classes], two seeds) -> int32 [batch, samples]: classes drawn by the softmax of
/// each row. The same seeds give the same draws, unless both are 0.
struct Multinomial {
  static constexpr std::string_view name = "Multinomial";
  static constexpr bool folds = false;
  int64_t samples = 0;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

}  // namespace fuselet
