// What the runtime asks of a backend.
#pragma once

#include <variant>

#include "backends/device_memory.h"
#include "backends/weight_cache.h"
#include "base/thread_pool.h"
#include "base/undo_log.h"
#include "base/watchdog.h"
#include "graph/graph.h"

namespace fuselet {

/// Where a step finds a tensor.
struct Operand {
  std::byte* data = nullptr;
  /// Elements from one row of the last axis to the next. It is that axis's extent, unless the
  /// step's `Port` takes a pitch.
  int64_t pitch = 0;
};

inline Extent row_length(Value value) {
  return value.rank() == 0 ? Extent(1) : value.shape().back();
}

inline Extent row_count(Value value) {
  return product(value.shape(), 0, std::max(value.rank() - 1, 0));
}

/// What a backend with memory of its own keeps for one session.
struct DeviceState {
  virtual ~DeviceState() = default;
};

struct StepContext {
  std::span<const Operand> inputs{};
  std::span<const Operand> outputs{};
  ThreadPool& pool;
  /// The scratch that all threads share, followed by each thread's own. All parts are aligned.
  std::byte* shared_scratch;
  std::byte* thread_scratch;
  int64_t thread_scratch_stride;
  /// For a step that may take long to look at now and then.
  Watchdog* watchdog = nullptr;
  /// If not null, a step that updates an input saves what it overwrites here.
  UndoLog* undo = nullptr;
  /// In a loop. A step that reads its weights backwards in odd turns finds the first in the cache.
  bool is_odd_turn = false;
  /// For the step of a `Stage`: the session's state, which starts null, and in a profiled run the
  /// time of each kernel, to add to.
  std::unique_ptr<DeviceState>* device = nullptr;
  std::span<double> seconds{};
  /// For that step too: by input and then by output, those that lie on the device and have no data.
  /// It may be empty.
  std::span<const Resident> residents{};

  [[nodiscard]] std::byte* scratch(int thread) const {
    return thread_scratch + thread * thread_scratch_stride;
  }
};

/// In bytes.
struct Scratch {
  int64_t per_thread = 0;
  int64_t shared = 0;
};

/// A step packs once, and is then bound to each new shape.
class Step {
 public:
  Step() = default;
  Step(const Step&) = default;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  /// Called once, while the graph still lives. The packed weights serve all shapes.
  virtual void pack(WeightCache& /*weights*/) {}
  /// The bytes that `pack` makes, if it reads only constants, and so may run on any thread.
  [[nodiscard]] virtual int64_t packs_anywhere() const { return 0; }

  /// Works out its schedule: its tiles, its bands and its scratch. That never changes a result's
  /// bits. It allocates only where a table outgrows all earlier ones.
  virtual Scratch bind(const Binding& /*binding*/) { return {}; }
  virtual void run(const StepContext& context) const = 0;

  /// A step that is not open has pinned the extents that it uses, and is bound only once. Of one
  /// that is, each session binds its own copy.
  [[nodiscard]] virtual bool is_open() const { return false; }
  [[nodiscard]] virtual std::unique_ptr<Step> copy() const { return nullptr; }
};

template <class Derived>
class OpenStep : public Step {
 public:
  [[nodiscard]] bool is_open() const final { return true; }
  [[nodiscard]] std::unique_ptr<Step> copy() const final {
    return std::make_unique<Derived>(static_cast<const Derived&>(*this));
  }

 private:
  OpenStep() = default;
  OpenStep(const OpenStep&) = default;
  friend Derived;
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
  /// For an input: whether the output `updated_output` is that input with a part replaced. The two
  /// may then lie in the same bytes.
  bool is_updated = false;
  size_t updated_output = 0;
};

/// A backend's offer to run some nodes as one step, at the position of the last.
struct Match {
  /// The last is the latest. Nothing else reads the values between them.
  std::vector<const Node*> nodes{};
  std::string kernel{};
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::unique_ptr<Step> step{};
  /// Whether it holds float weights in 16 bits.
  bool halves_weights = false;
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
    /// The device's tensors that it is the first to use: the bytes of each, and the last kernel of
    /// the plan that uses it.
    std::vector<std::pair<Extent, size_t>> tensors{};
    /// Of the weights that it is the first to use.
    int64_t weight_bytes = 0;
  };

  std::unique_ptr<Step> step{};
  std::vector<Kernel> kernels{};
  /// Pairs of an upload and the download that is the same tensor with a part replaced.
  std::vector<std::pair<size_t, size_t>> updates{};
};

class Backend {
 public:
  virtual ~Backend() = default;
  [[nodiscard]] virtual std::string_view name() const = 0;
  /// Why it cannot run the node, if so.
  [[nodiscard]] virtual std::optional<Refusal> refusal(const Node& node) const = 0;
  /// Whether the node is a convolution that would run quicker as a product of spectra.
  [[nodiscard]] virtual bool prefers_fourier(const Node& /*node*/) const { return false; }
};

/// Runs steps in the process's own memory.
class HostBackend : public Backend {
 public:
  /// Covers `node` and perhaps its neighbours, none of which `taken` marks by its index. An empty
  /// `taken` asks about the node alone.
  [[nodiscard]] virtual Offer match(const Node& node, const std::vector<bool>& taken) const = 0;

  /// Not null if it chooses otherwise for the body of a loop.
  [[nodiscard]] virtual std::shared_ptr<const HostBackend> for_loops() const { return nullptr; }

  [[nodiscard]] std::optional<Refusal> refusal(const Node& node) const final {
    Offer offer = match(node, {});
    auto* refused = std::get_if<Refusal>(&offer);
    return refused != nullptr ? std::optional(std::move(*refused)) : std::nullopt;
  }
};

/// Has buffers and a queue of its own. It compiles all the nodes that it takes of a plan at once.
class DeviceBackend : public Backend {
 public:
  [[nodiscard]] virtual std::vector<CompiledStage> compile(std::span<const Stage> stages,
                                                           WeightCache& weights) const = 0;
  [[nodiscard]] virtual DeviceMemoryPtr allocate(int64_t bytes) const = 0;
  /// Null unless the driver can read a dma-buf where it lies.
  [[nodiscard]] virtual DeviceMemoryPtr import_dma_buf(int descriptor, int64_t bytes) const = 0;
  /// Whether its kernels can use that memory.
  [[nodiscard]] virtual bool reaches(const DeviceMemory& memory) const = 0;
};

}  // namespace fuselet
