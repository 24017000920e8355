// A graph made ready to run: steps with packed weights, and a place for every tensor.
#pragma once

#include <optional>

#include "base/cores.h"
#include "runtime/memory_plan.h"
#include "runtime/watchdog.h"

namespace fuselet {

/// The memory and threads that a session lends to each plan in turn.
struct Workspace {
  explicit Workspace(int threads, bool uneven = core_traits().are_uneven) : pool(threads, uneven) {}

  ThreadPool pool;
  Watchdog watchdog;
  Buffer arena;
  Buffer scratch;
  std::vector<std::byte*> blocks;
  std::vector<Operand> operands;
  std::unique_ptr<DeviceState> device;
  /// The seconds that each step's kernels have taken. Absent unless runs are profiled.
  std::optional<std::unordered_map<const Step*, std::vector<double>>> profile;
};

/// Immutable, so any number of sessions can run it at once.
class Plan {
 public:
  Plan() = default;
  Plan(GraphPtr graph, const PlanOptions& options, WeightCache& weights);

  /// Makes the room that a run needs.
  void reserve(Workspace& workspace) const;
  /// Allocates only if the workspace has not yet run a plan as large.
  void run(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
           Workspace& workspace) const;

  /// Appends the steps, with their times if `workspace` has a profile.
  void describe(std::vector<PlanStep>& steps, const Workspace* workspace = nullptr) const;
  [[nodiscard]] int64_t arena_bytes() const { return arena_bytes_; }

 private:
  struct Entry {
    std::unique_ptr<const Step> step;
    /// The inputs, then the outputs.
    std::vector<Location> operands;
    size_t input_count = 0;
    std::vector<PlanStep> descriptions;
    /// If so, it times its kernels itself.
    bool on_device = false;
  };

  struct Result {
    Location location;
    int64_t bytes = 0;
  };

  /// Steps refer to the backend that made them.
  std::vector<std::shared_ptr<const Backend>> backends_;
  std::vector<Entry> entries_;
  std::vector<SharedBytes> constants_;
  std::vector<Result> results_;
  int64_t arena_bytes_ = 0;
  Scratch scratch_;
  size_t block_count_ = 0;
  size_t most_operands_ = 0;
};

}  // namespace fuselet
