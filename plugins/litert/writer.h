// Writes nodes of the host's subgraph as a TFLite model, for Fuselet's importer to read.
#pragma once

#include <map>

#include "common/support.h"
#include "litert/graph.h"

namespace fuselet::plugin::litert {

/// Some nodes, with the tensors that cross to and from the others.
struct Subgraph {
  /// The inputs are what the nodes read but do not compute, but for constants. A variable tensor,
  /// which the host resets, is both an input and an output.
  Subgraph(const Context& context, std::vector<Operator> nodes, Indices results);

  std::vector<Operator> operators;
  Indices inputs;
  Indices outputs;
  /// By input: its present shape, with -1 for each extent that may vary.
  std::map<int, Shape> signatures;
};

/// Why a node cannot be written. Empty if it can.
std::string fault_of(const Context& context, const Operator& op);

/// The model borrows its weights from the host's tensors.
WrittenModel write_model(const Context& context, const Subgraph& part);

}  // namespace fuselet::plugin::litert
