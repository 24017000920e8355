// What the runtime asks of a backend.
#pragma once

#include <variant>

#include "backends/weight_cache.h"
#include "base/thread_pool.h"
#include "graph/graph.h"

namespace fuselet {

/// Where a step finds a tensor.
struct Operand {
  std::byte* data = nullptr;
  /// Elements from one row of the last axis to the next. It is that axis's extent, unless the
  /// step's `Port` takes a pitch.
  int64_t pitch = 0;
};

inline int64_t row_length(Value value) { return value.rank() == 0 ? 1 : value.shape().back(); }

/// What a backend with memory of its own keeps for one session.
struct DeviceState {
  virtual ~DeviceState() = default;
};

struct StepContext {
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;
  ThreadPool& pool;
  /// The scratch that all threads share, followed by each thread's own. All parts are aligned.
  std::byte* shared_scratch;
  std::byte* thread_scratch;
  int64_t thread_scratch_stride;
  /// For the step of a `Stage`: the session's state, which starts null, and in a profiled run the
  /// time of each kernel, to add to.
  std::unique_ptr<DeviceState>* device = nullptr;
  std::span<double> seconds{};

  [[nodiscard]] std::byte* scratch(int thread) const {
    return thread_scratch + thread * thread_scratch_stride;
  }
};

/// In bytes.
struct Scratch {
  int64_t per_thread = 0;
  int64_t shared = 0;
};

class Step {
 public:
  virtual ~Step() = default;

  /// Packs weights. Called once, while the graph still lives; the step is immutable from then on.
  virtual Scratch prepare(WeightCache& /*weights*/) { return {}; }

  virtual void run(const StepContext& context) const = 0;
};

/// A tensor that a step reads or writes at run time.
struct Port {
  Value value{};
  /// Whether its rows may lie further apart than they are long.
  bool takes_pitch = false;
  /// For an input: whether the first output may lie in the very same bytes.
  bool in_place = false;
  /// For an input: whether a constant may stay in its file at any alignment.
  bool any_alignment = false;
};

/// A backend's offer to run some nodes as one step, at the position of the last.
struct Match {
  /// The last is the latest. Nothing else reads the values between them.
  std::vector<const Node*> nodes{};
  std::string kernel{};
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::unique_ptr<Step> step{};
};

struct Refusal {
  std::string reason{};
};

using Offer = std::variant<Match, Refusal>;

/// Nodes that run on a device with no step of the host in between. It has no `Reshape`: its values
/// are those `behind_reshapes`.
struct Stage {
  std::vector<const Node*> nodes{};
  /// The step's inputs, which stay on the device for later stages, and its outputs.
  Values uploads{};
  Values downloads{};
};

struct CompiledStage {
  struct Kernel {
    /// Has no step.
    Match match;
    std::string source;
  };

  std::unique_ptr<Step> step{};
  std::vector<Kernel> kernels{};
};

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;

  /// Covers `node` and perhaps its neighbours, none of which `taken` marks by its index. An empty
  /// `taken` asks about the node alone.
  [[nodiscard]] virtual Offer match(const Node& node, const std::vector<bool>& taken) const = 0;

  /// Whether the node is a convolution that would run quicker as a product of spectra.
  [[nodiscard]] virtual bool prefers_fourier(const Node& /*node*/) const { return false; }

  /// A backend with memory of its own matches single nodes without a step, and then compiles all of
  /// a plan's at once. Only the first of a plan's backends may be such a one.
  [[nodiscard]] virtual bool has_own_memory() const { return false; }
  [[nodiscard]] virtual std::vector<CompiledStage> compile(std::span<const Stage> /*stages*/,
                                                           WeightCache& /*weights*/) const {
    return {};
  }
};

}  // namespace fuselet
