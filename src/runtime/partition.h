// From a graph to steps: the passes, then the backends' offers.
#pragma once

#include <fuselet/descriptions.h>

#include "backends/backend.h"

namespace fuselet {

struct PlanOptions {
  /// In order of preference. The last must take every primitive operator.
  std::vector<std::shared_ptr<const Backend>> backends{};
  bool strict = false;
  /// Off, only the rewrites that a graph needs to run at all are applied.
  bool optimize = true;
  /// Stops before anything is packed or compiled. Such a plan cannot run.
  bool only_checks = false;
};

struct Partition {
  struct Part {
    /// Has no step if its node only renames memory.
    Match match;
    /// One, or for a stage on a device, one for each kernel.
    std::vector<PlanStep> descriptions{};
    bool on_device = false;
    /// For a stage: what each kernel reads and writes.
    std::vector<Match> kernels{};
  };

  GraphPtr graph;
  /// In the order of running.
  std::vector<Part> parts;
};

Partition partition(GraphPtr graph, const PlanOptions& options, WeightCache& weights);

/// All but the backend and the reason.
PlanStep describe(const Match& match);

}  // namespace fuselet
