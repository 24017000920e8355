// Takes the measurements that `fuselet bench` shows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "commands/commands.h"
#include "report/plan.h"
#include "report/profile.h"

namespace fuselet::cli {

struct Measurement {
  double load_ms = 0;
  double first_run_ms = 0;
  /// The times of the runs after the first, in ascending order.
  std::vector<double> latencies_ms{};
  /// How many different sets of input shapes the first and the later runs had.
  std::int64_t shapes = 1;
  /// What the first run spent on planning and binding, and what the later ones spent in all.
  Preparation first_preparation{};
  Preparation later_preparation{};
  std::int64_t peak_memory_bytes = 0;
  Plan plan{};
  std::optional<Profile> profile{};
  ModelInfo info{};

  /// Returns a percentile of the latencies, by the nearest-rank method.
  [[nodiscard]] double percentile(std::size_t percent) const;
  [[nodiscard]] double mean() const;
};

Measurement measure(const ModelOptions& model_options, const BenchOptions& options);

}  // namespace fuselet::cli
