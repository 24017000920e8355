// Runs a program's functions for one session: segments in turn, and the control flow between them.
#pragma once

#include "runtime/program.h"

namespace fuselet {

/// A tensor in memory of its own, which keeps its capacity.
struct HeldTensor {
  TensorType type{};
  Buffer bytes{};

  /// `from` must have its data.
  void assign(const Slot& from);
  [[nodiscard]] Slot slot() const { return {&type, bytes.data()}; }
};

class Executor {
 public:
  Executor(const Program& program, int threads);

  /// The results have their data, which is valid until the next run and may be an argument to it.
  /// A result is written straight to its target, if it has one that is large enough; a result that
  /// no step computes, such as a constant, is not.
  std::span<const Slot> run(size_t function, std::span<const Slot> arguments,
                            std::span<const std::span<std::byte>> targets = {});

  Watchdog& watchdog() { return workspace_.watchdog; }
  void set_profiling(bool on);
  [[nodiscard]] bool is_profiling() const { return workspace_.profile.has_value(); }

  /// The steps of the latest run. Those of a loop's body appear once.
  [[nodiscard]] std::vector<PlanStep> steps() const;

 private:
  /// What one symbol's slot may point to.
  struct Storage {
    HeldTensor held;
    /// Takes over while an argument still lies in `held`.
    Buffer spare;
    ConstantPtr constant;
    SharedBytes constant_bytes;
    std::span<std::byte> target;
  };

  /// The memory of one function. There is no recursion, so one is enough.
  struct Frame {
    std::vector<Slot> slots;
    std::vector<Storage> storage;
    /// By first statement: the segment that ran last.
    std::vector<std::shared_ptr<const Segment>> segments;
    std::vector<Slot> results;
    /// Of the call that is being made from this function.
    std::vector<Slot> arguments;
    /// A loop's carried values, twice: the body reads one half while its results fill the other.
    std::vector<HeldTensor> carried;
    std::vector<std::vector<std::byte>> stacks;
  };

  Frame& frame_of(size_t function);
  std::span<const Slot> call(size_t function, std::span<const Slot> arguments);
  void run_segment(const Segment& segment, Frame& frame);
  void run_control(const Statement& statement, Frame& frame);
  void run_loop(const Statement& statement, const Loop& loop, Frame& frame);
  static Slot with_data(Frame& frame, SymbolId symbol);
  static void assign(Frame& frame, SymbolId symbol, const Slot& from);

  const Program& program_;
  Workspace workspace_;
  std::vector<Frame> frames_;
  int loop_depth_ = 0;
  std::vector<std::shared_ptr<const Segment>> history_;
  std::vector<const std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
};

}  // namespace fuselet
