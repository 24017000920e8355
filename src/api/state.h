// What the public handles hold.
#pragma once

#include <fuselet/fuselet.h>

#include <algorithm>
#include "api/frame_inputs.h"
#include "runtime/executor.h"

namespace fuselet {

struct Model::State {
  State(Module module, PlanOptions options, int thread_count);

  /// Throws if there is no such signature. The main graph has the empty name.
  [[nodiscard]] const EntryPoint& entry_point(std::string_view signature) const;

  /// That under which the model was made.
  BudgetPtr budget = current_budget();
  Program program;
  int threads;
  /// The module's, with the outputs' shapes filled in where they are certain.
  std::vector<EntryPoint> entry_points;
  /// At the start of a session.
  std::vector<HeldTensor> variables;
};

struct DeviceOutput {
  bool is_wanted = false;
  /// The caller's, or else one that the session provides. That serves again once the caller has
  /// dropped it.
  DeviceMemoryPtr given{};
  std::array<DeviceMemoryPtr, 2> provided{};
  DeviceMemoryPtr chosen{};
};

struct Session::State {
  /// What a run changes as it goes. It is kept between runs for its capacity.
  struct Run {
    explicit Run(const Model::State& model) : executor(model.program, model.threads) {}

    Executor executor;
    size_t function = 0;
    TensorTypes input_types;
    std::vector<Slot> arguments;
    std::vector<Override> overrides;
    std::vector<FrameArguments> frames;
    /// Dense copies of the inputs that have strides.
    std::vector<Buffer> gathered;
    /// The caller's memory for each output, once it is known.
    std::vector<std::optional<std::span<std::byte>>> targets;
    /// By output. The second is only for runs that leave some on the device.
    std::vector<DeviceOutput> device_outputs;
    std::vector<Slot> results;
    /// Where results wait that lie in an input whose memory another output takes.
    std::vector<Buffer> spares;
    std::vector<TensorView> outputs;
  };

  explicit State(std::shared_ptr<const Model::State> shared)
      : model(std::move(shared)), run_(*model) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { run(); }

  /// A child of `fork` may inherit the run of a thread that it lacks, half done. It starts afresh.
  Run& run();

  std::shared_ptr<const Model::State> model;
  std::vector<HeldTensor> variables;
  /// During a run, one more than the `fork_count` at its start. Otherwise 0.
  std::atomic<uint32_t> running_since = 0;

 private:
  Run run_;
};

/// The position of `name` among the inputs or outputs, as `kind` says. Throws if it is not there.
size_t position_of(const std::string& name, const std::vector<TensorInfo>& tensors,
                   std::string_view kind);

/// Whether the file does not even give a default for some extent.
inline bool lacks_an_extent(const TensorInfo& input) {
  return !input.has_rank || std::ranges::count(input.shape, -1) > 0;
}

inline AxisSet open_axes_of(const TensorInfo& input) {
  AxisSet axes = input.has_rank ? 0 : ~AxisSet{0};
  for (const int axis : input.dynamic_axes) axes |= AxisSet{1} << (axis % 64);
  return axes;
}

/// As one element must be.
inline bool is_aligned(const void* data, DataType dtype) {
  const size_t alignment = std::min(size_of(dtype) / (is_complex(dtype) ? 2 : 1), alignof(double));
  return (reinterpret_cast<uintptr_t>(data) & (alignment - 1)) == 0;
}

/// Throws unless an input may have this shape.
void check_shape(const TensorInfo& input, const Shape& shape);

}  // namespace fuselet
