// The activations that an attribute can name, in a recurrent layer or a fused product.
#pragma once

#include <optional>
#include <string_view>

#include "graph/graph.h"

namespace fuselet::onnx {

struct NamedActivation {
  std::string_view name;
  Value (*apply)(Value x, double alpha, double beta);
  /// The defaults of the parameters that it takes.
  std::optional<double> alpha{};
  std::optional<double> beta{};
};

/// Ignores the letter case. Throws if there is none of that name.
const NamedActivation& named_activation(std::string_view name);

}  // namespace fuselet::onnx
