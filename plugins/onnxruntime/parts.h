// Chooses the largest parts of the host's graph that Fuselet runs.
#pragma once

#include "common/support.h"
#include "onnxruntime/host.h"

namespace fuselet::plugin::ort {

struct Choice {
  /// Each can run as one node: no path between two of its nodes leaves it.
  std::vector<Nodes> parts{};
  Refusals refusals{};
  /// Whether any node is refused for itself, and not only for a tensor that cannot cross.
  bool has_unsupported = false;
};

Choice choose_parts(const Host& host, const OrtGraph* graph);

}  // namespace fuselet::plugin::ort
