// From a graph to steps: the passes, then the backends' offers.
#pragma once

#include <fuselet/descriptions.h>

#include "backends/backend.h"

namespace fuselet {

struct PlanOptions {
  /// In order of preference. The last must take every primitive operator.
  std::vector<std::shared_ptr<const HostBackend>> backends{};
  bool strict = false;
  /// Off, only the rewrites that a graph needs to run at all are applied.
  bool optimize = true;
  /// Stops before anything is packed or compiled. Such a plan cannot run.
  bool only_checks = false;
  /// If not null, it is preferred to all of `backends`.
  std::shared_ptr<const DeviceBackend> device{};
  /// That may pack weights.
  int threads = 1;
  /// The folder for stored weights, if any, and the release that they must be of.
  std::filesystem::path cache{};
  std::string_view version{};

  [[nodiscard]] const Backend& first() const {
    return device ? static_cast<const Backend&>(*device) : *backends[0];
  }
};

/// A step as a plan will report it, with the figures that depend on the shapes apart.
struct Description {
  PlanStep step{};
  Extent multiply_adds = 0;
  Extent bytes = 0;
  /// The tensors of the arena that it is the first to use, each with the last step that does.
  std::vector<std::pair<size_t, size_t>> tensors{};
  /// As `CompiledStage::Kernel::tensors`.
  std::vector<std::pair<Extent, size_t>> device_tensors{};
};

struct Partition {
  struct Part {
    /// Has no step if its node only renames memory.
    Match match;
    /// One, or for a stage on a device, one for each kernel.
    std::vector<Description> descriptions{};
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
Description describe(const Match& match);

}  // namespace fuselet
