// A module with the plans that have been made for it. Shared between threads.
#pragma once

#include <map>
#include <mutex>

#include "runtime/bound_segment.h"

namespace fuselet {

class Program {
 public:
  /// Verifies the module.
  Program(Module module, PlanOptions options);

  [[nodiscard]] const Module& module() const { return module_; }
  /// Null if all steps run on the host.
  [[nodiscard]] const DeviceBackend* device() const { return options_.device.get(); }

  /// A segment from statement `begin` that fits `slots`, if one has been planned.
  [[nodiscard]] std::shared_ptr<BoundSegment> find(size_t function, size_t begin,
                                                   std::span<const Slot> slots) const;

  /// Plans one. No lock is held meanwhile, so other sessions go on running and planning. The
  /// watchdog, which may be null, can stop it.
  [[nodiscard]] std::shared_ptr<BoundSegment> plan(size_t function, size_t begin,
                                                   std::span<const Slot> slots,
                                                   Watchdog* watchdog) const;

  /// The most that are kept for one first statement.
  static constexpr size_t most_segments = 32;

  /// The slots of a function before it has its inputs: only the constants are set.
  [[nodiscard]] std::vector<Slot> initial_slots(size_t function) const;

  /// What can be planned of a function from the types of its inputs alone.
  struct Outline {
    std::vector<PlanStep> steps;
    /// Empty if the outputs' shapes depend on elements.
    TensorTypes outputs;
  };
  [[nodiscard]] Outline outline(size_t function, std::span<const Slot> inputs) const;

 private:
  [[nodiscard]] std::shared_ptr<Segment> make_segment(size_t function, size_t begin,
                                                      std::span<const Slot> slots,
                                                      bool is_open) const;

  Module module_;
  PlanOptions options_;
  /// By function and local. A function's outputs are read after its last statement.
  std::vector<std::vector<size_t>> last_uses_;

  mutable std::mutex mutex_;
  /// By function and first statement, the most recently used first.
  mutable std::map<std::pair<size_t, size_t>, std::vector<std::shared_ptr<const Segment>>>
      segments_;
  mutable WeightCache weights_;
};

}  // namespace fuselet
