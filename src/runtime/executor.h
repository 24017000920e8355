// Runs a program's functions for one session: segments in turn, and the control flow between them.
#pragma once

#include "base/function_ref.h"
#include "runtime/program.h"

namespace fuselet {

/// A tensor in memory of its own, which keeps its capacity.
struct HeldTensor {
  TensorType type{};
  Buffer bytes{};

  AxisSet open_axes = 0;
  /// If not null, it lies there in place of `bytes`.
  DeviceMemoryPtr on_device{};

  /// `from` must have its data.
  void assign(const Slot& from);
  [[nodiscard]] Slot slot() const {
    return {.type = &type,
            .data = on_device ? nullptr : bytes.data(),
            .open_axes = open_axes,
            .resident = {on_device.get()}};
  }
};

/// A tensor that one run has in place of a local's default.
struct Override {
  LocalId local = no_local;
  Slot slot{};
};

/// The caller's memory for one of a function's results, if it has any that will do.
struct ResultMemory {
  std::byte* data = nullptr;
  const DeviceMemory* on_device = nullptr;
};
using Targets = FunctionRef<ResultMemory(size_t result, const TensorType& type)>;

class Executor {
 public:
  Executor(const Program& program, int threads);

  /// The results have their data, unless they lie in a target on the device. It is valid until the
  /// next run and may be an argument to it. A result is written straight to its target, if it has
  /// one; a result that no step computes, such as a constant, is not.
  ///
  /// The function also takes and gives `variables`, and may update them in place. So either
  /// `commit` or `roll_back` must follow, whether the run fails or not.
  std::span<const Slot> run(size_t function, std::span<const Slot> arguments,
                            const Targets* targets = nullptr,
                            std::span<const HeldTensor> variables = {},
                            std::span<const Override> overrides = {});
  /// Gives the variables the values that the run left them with.
  void commit(size_t function, std::span<HeldTensor> variables);
  void roll_back() { undo_.undo(); }

  /// Gives up the memory of one of the function's results, if that starts at `data`.
  std::shared_ptr<void> take_result(size_t function, size_t index, const void* data);

  Watchdog& watchdog() { return workspace_.watchdog; }
  void set_profiling(bool on);
  [[nodiscard]] bool is_profiling() const { return workspace_.profile.has_value(); }

  /// The steps of the latest run. Those of a loop's body appear once.
  [[nodiscard]] std::vector<PlanStep> steps() const;
  [[nodiscard]] Preparation preparation() const;

 private:
  /// What one local's slot may point to.
  struct Storage {
    HeldTensor held;
    /// Takes over while an argument still lies in `held`.
    Buffer spare;
    ConstantPtr constant;
    SharedBytes constant_bytes;
    /// The host's copy of a tensor that lies on the device, and whether planning has needed that.
    Buffer fetched;
    bool is_needed_on_host = false;
    /// During a run of this function that has targets: which of its results the local is.
    std::optional<size_t> result;
    /// The latest results that the caller took. One that the caller has dropped serves again, which
    /// spares the faults of new pages.
    std::array<std::shared_ptr<Buffer>, 2> taken;
  };

  /// The memory of one function. There is no recursion, so one is enough.
  struct Frame {
    std::vector<Slot> slots;
    std::vector<Storage> storage;
    /// By first statement, the one that ran last first.
    std::vector<std::vector<std::shared_ptr<BoundSegment>>> segments;
    std::vector<Slot> results;
    /// Of the call that is being made from this function.
    std::vector<Slot> arguments;
    /// A loop's carried values, and the types and bytes of what it stacks.
    std::vector<HeldTensor> carried;
    TensorTypes stack_types;
    std::vector<std::vector<std::byte>> stacks;
    /// Where this function's results wait, while `carry` takes them over.
    std::vector<HeldTensor> waiting;
  };

  Frame& frame_of(size_t function);
  std::span<const Slot> call(size_t function, std::span<const Slot> arguments);
  const std::shared_ptr<BoundSegment>& segment_at(size_t function, size_t position, Frame& frame);
  void run_segment(const BoundSegment& segment, Frame& frame);
  void carry(size_t function, size_t first, std::span<HeldTensor> values);
  void run_control(const Statement& statement, Frame& frame);
  void run_loop(const Statement& statement, const Loop& loop, Frame& frame);
  /// Gives the slot its data if it lies on the device, and returns whether it did.
  static bool fetch(Frame& frame, LocalId local);
  static Slot with_constant(Frame& frame, LocalId local);
  static Slot with_data(Frame& frame, LocalId local);
  static void assign(Frame& frame, LocalId local, const Slot& from);

  const Program& program_;
  Workspace workspace_;
  std::vector<Frame> frames_;
  const Targets* targets_ = nullptr;
  int loop_depth_ = 0;
  UndoLog undo_;
  Preparation preparation_;
  std::vector<Slot> arguments_;
  std::vector<std::shared_ptr<BoundSegment>> history_;
  std::vector<const std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
  std::vector<Resident> residents_;
};

}  // namespace fuselet
