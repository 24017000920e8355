// The determinant.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// Of each square matrix in the last two axes.
struct Determinant {
  static constexpr std::string_view name = "Determinant";

  [[nodiscard]] static Types infer(const Values& inputs);
  static void reference(Inputs inputs, Outputs outputs);
};

}  // namespace fuselet
