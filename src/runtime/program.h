// A module with the plans that have been made for it. Shared between threads.
#pragma once

#include <map>
#include <mutex>

#include "runtime/segment.h"

namespace fuselet {

class Program {
 public:
  /// Verifies the module.
  Program(Module module, PlanOptions options);

  [[nodiscard]] const Module& module() const { return module_; }

  /// The segment from statement `begin` that fits `slots`, planned now if the cache has none.
  [[nodiscard]] std::shared_ptr<const Segment> segment(size_t function, size_t begin,
                                                       std::span<const Slot> slots,
                                                       bool in_loop = false) const;

  /// The slots of a function before it has its inputs: only the constants are set.
  [[nodiscard]] std::vector<Slot> initial_slots(size_t function) const;

  /// What can be planned of a function from the types of its inputs alone.
  struct Outline {
    std::vector<PlanStep> steps;
    /// Empty if the outputs' shapes depend on elements.
    Types outputs;
  };
  [[nodiscard]] Outline outline(size_t function, const Types& inputs) const;

 private:
  Module module_;
  PlanOptions options_;
  /// By function and symbol. A function's outputs are read after its last statement.
  std::vector<std::vector<size_t>> last_uses_;

  mutable std::mutex mutex_;
  /// By function and first statement, the most recently used first.
  mutable std::map<std::pair<size_t, size_t>, std::vector<std::shared_ptr<const Segment>>>
      segments_;
  mutable WeightCache weights_;
};

}  // namespace fuselet
