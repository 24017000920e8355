// A graph made ready to run: steps with packed weights, and a place for every tensor.
#pragma once

#include <unordered_map>

#include <algorithm>
#include "base/cores.h"
#include "runtime/memory_plan.h"

namespace fuselet {

/// The seconds that each step's kernels have taken.
using Profile = std::unordered_map<const Step*, std::vector<double>>;

/// The memory and threads that a session lends to each plan in turn.
struct Workspace {
  explicit Workspace(int threads, bool uneven = core_traits().are_uneven) : pool(threads, uneven) {}

  ThreadPool pool;
  Watchdog watchdog;
  Buffer arena;
  Buffer scratch;
  /// For a plan, and for the plans nested in it.
  std::array<std::unique_ptr<DeviceState>, 2> devices;
  /// Absent unless runs are profiled.
  std::optional<Profile> profile;
};

/// A new plan is bound to the shapes that were seen, and any number of sessions can run it at once.
/// For other shapes of its family, a session binds a copy, which shares the weights.
class Plan {
 public:
  Plan() = default;
  /// `disposable` says which inputs the plan may overwrite. It may be shorter than they are.
  Plan(GraphPtr graph, const PlanOptions& options, WeightCache& weights,
       const std::vector<bool>& disposable = {});
  Plan(const Plan& other);
  Plan(Plan&&) = default;
  Plan& operator=(const Plan&) = delete;
  Plan& operator=(Plan&&) = default;
  ~Plan() = default;

  /// Schedules the steps and places the tensors. After an error, it must be bound again.
  void bind(const Binding& binding);

  /// The input whose bytes become an output, if it is updated in place. `run` ignores that output's
  /// pointer.
  [[nodiscard]] std::optional<size_t> input_that_becomes(size_t output) const {
    return layout_->results[output].updated_input;
  }

  /// Whether it overwrites a part of that input.
  [[nodiscard]] bool updates_input(size_t input) const {
    return std::ranges::count(layout_->updated_inputs, input) > 0;
  }

  /// Whether only a device's stages touch an input or an output, so that it may stay on the device.
  /// The inputs are numbered first, and then the outputs.
  [[nodiscard]] bool keeps_on_device(size_t operand) const {
    return !layout_->is_on_host[1 + operand];
  }

  /// Makes the room that a run needs.
  void reserve(Workspace& workspace) const;

  /// Allocates only if the workspace has not yet run a plan as large. What it overwrites of its
  /// inputs is saved in `undo`, unless that is null. `residents` is empty, or numbered as for
  /// `keeps_on_device`.
  void run(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
           Workspace& workspace, UndoLog* undo = nullptr,
           std::span<const Resident> residents = {}) const;

  /// Runs in the caller's memory: `arena`, and the scratch of `context`.
  void run(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
           std::byte* arena, const StepContext& context, Profile* profile = nullptr) const;

  /// Appends the steps, with their times if there is a profile. `binding` is the latest.
  void describe(std::vector<PlanStep>& steps, const Binding& binding = {},
                const Profile* profile = nullptr) const;

  [[nodiscard]] int64_t arena_bytes() const { return arena_bytes_; }
  [[nodiscard]] Scratch scratch() const {
    return {scratch_.per_thread, table_bytes() + scratch_.shared};
  }

 private:
  struct Entry {
    size_t input_count = 0;
    size_t output_count = 0;
    std::vector<Description> descriptions{};
    /// If so, it times its kernels itself.
    bool on_device = false;
    bool updates_an_input = false;
    /// Whether its step depends on open extents, so that each copy of the plan has its own.
    bool is_open = false;
  };
  struct Result {
    Extent bytes = 0;
    std::optional<size_t> updated_input{};
  };

  /// What all copies share.
  struct Layout {
    /// Steps refer to the backend that made them, and extents to their family.
    PlanOptions options;
    std::shared_ptr<const ShapeFamily> family;
    std::vector<Entry> entries{};
    /// Of each entry's inputs and outputs in turn, and then of the results.
    std::vector<Location> locations{};
    std::vector<Result> results{};
    std::vector<size_t> updated_inputs{};
    /// By block.
    std::vector<bool> is_on_host{};
    std::vector<SharedBytes> constants{};
    Extents tensor_bytes{};
    ArenaOrder order{};
    /// Of the steps that are not open.
    Scratch scratch{};
    size_t block_count = 0;
    size_t most_operands = 0;
    std::optional<Reservation> reservation{};
  };

  /// A `Location` as numbers.
  struct Place {
    size_t block = 0;
    int64_t offset = 0;
    int64_t pitch = 0;
  };

  /// A run keeps the addresses of its blocks and of one step's operands at the start of its
  /// scratch.
  [[nodiscard]] int64_t table_bytes() const;
  void place_operands(const Binding& binding);
  static void find_blocks_on_host(Layout& layout, size_t input_count);

  std::shared_ptr<const Layout> layout_;
  std::vector<std::shared_ptr<Step>> steps_;
  std::vector<Place> places_;
  Ints result_bytes_;
  /// Of the tensors in the arena.
  Ints tensor_bytes_;
  Ints tensor_offsets_;
  int64_t arena_bytes_ = 0;
  Scratch scratch_;
};

}  // namespace fuselet
