// Writes nodes of the host's graph as an ONNX model, for Fuselet's importer to read.
#pragma once

#include "common/support.h"
#include "onnxruntime/host.h"

namespace fuselet::plugin::ort {

/// Some nodes of a graph, with the tensors that cross to and from the others. No input is constant.
struct Subgraph {
  Nodes nodes{};
  Values inputs{};
  Values outputs{};
};

/// The model's weights are valid for as long as `graph` is.
WrittenModel write_model(const Host& host, const OrtGraph* graph, const Subgraph& part);

}  // namespace fuselet::plugin::ort
