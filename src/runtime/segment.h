// The longest run of a function's statements that can be planned from what is known before it.
#pragma once

#include "graph/module.h"
#include "runtime/plan.h"

namespace fuselet {

/// What is known of a symbol while its function runs.
struct Slot {
  const TensorType* type = nullptr;
  /// Null for a constant, and where a plan is only being described.
  const std::byte* data = nullptr;
  ConstantPtr constant{};
};

struct Segment {
  /// What the segment assumes of a symbol that it reads.
  struct Guard {
    SymbolId symbol = no_symbol;
    TensorType type{};
    /// The symbol was this constant,
    ConstantPtr constant{};
    /// or it was computed, and planning used these elements.
    SharedBytes elements{};
  };

  /// A symbol that the segment defines for later ones.
  struct Result {
    SymbolId symbol = no_symbol;
    TensorType type{};
    /// If null, the result is the plan's next output.
    ConstantPtr constant{};
  };

  [[nodiscard]] bool fits(std::span<const Slot> slots) const;

  /// The statement after the last. If it is the first, that one is control flow that the executor
  /// must run itself, or it needs elements that the slots lack.
  size_t end = 0;
  std::vector<Guard> guards{};
  /// The plan's inputs.
  std::vector<SymbolId> inputs{};
  std::vector<Result> results{};
  Plan plan{};
};

/// Lowers statements from `begin`, and returns the graph that `segment` is to run. `last_uses` has
/// the last statement that reads each symbol. Calls and branches are inlined where they can be.
GraphPtr trace(const Module& module, const Function& function, std::span<const size_t> last_uses,
               size_t begin, std::span<const Slot> slots, Segment& segment);

}  // namespace fuselet
