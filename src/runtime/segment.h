// The longest run of a function's statements that can be planned from what is known before it.
#pragma once

#include "graph/module.h"
#include "runtime/plan.h"

namespace fuselet {

/// A bit for each axis.
using AxisSet = uint64_t;

/// What is known of a local while its function runs.
struct Slot {
  const TensorType* type = nullptr;
  /// Null for a constant, for a tensor that lies only on the device, and where a plan is only being
  /// described.
  const std::byte* data = nullptr;
  ConstantPtr constant{};
  /// The axes whose extents may differ from run to run.
  AxisSet open_axes = 0;
  /// Whether its elements are extents, as the results of shape arithmetic are.
  bool holds_extents = false;
  /// Whether its last reader may overwrite it.
  bool is_disposable = false;
  Resident resident{};

  /// Extents of 0 and 1 change what broadcasts and what is empty, so they get plans of their own.
  [[nodiscard]] bool has_open_extent(int axis) const {
    return (open_axes >> axis & 1) != 0 && type->shape[axis] > 1;
  }
};

struct Segment {
  /// What the segment assumes of a local that it reads.
  struct Guard {
    LocalId local = no_local;
    /// As it was seen.
    TensorType type{};
    /// The local was this constant,
    ConstantPtr constant{};
    /// or it was computed, and planning used these elements.
    SharedBytes elements{};
    /// Those that may have another extent.
    AxisSet open_axes = 0;
    bool holds_extents = false;
    bool is_overwritten = false;
  };

  /// Where a run finds the value of one of the family's symbols.
  struct Source {
    LocalId local = no_local;
    /// An axis of that tensor, or one of its elements.
    bool is_element = false;
    int index = 0;
  };

  /// A local that the segment defines for later ones.
  struct Result {
    LocalId local = no_local;
    ValueType type{};
    AxisSet open_axes = 0;
    /// If both are empty, the result is the plan's next output.
    ConstantPtr constant{};
    Extents elements{};
  };

  /// Whether it serves these slots. If so, `sizes` has the values of the family's symbols, which
  /// must still meet the family's guards.
  [[nodiscard]] bool reads(std::span<const Slot> slots, Ints& sizes) const;

  /// The statement after the last. If it is the first, that one is control flow that the executor
  /// must run itself, or it needs elements that the slots lack.
  size_t end = 0;
  std::vector<Guard> guards{};
  /// Null where all shapes are specialised.
  std::shared_ptr<ShapeFamily> family{};
  std::vector<Source> sources{};
  /// The plan's inputs, and whether nothing else needs each of them.
  std::vector<LocalId> inputs{};
  std::vector<bool> disposable{};
  std::vector<Result> results{};
  Plan plan{};
};

/// Says that a function cannot be traced with open extents.
struct NeedsNumbers {};

/// Lowers statements from `begin`, and returns the graph that `segment` is to run. `last_uses` has
/// the last statement that reads each local. Calls and branches are inlined where they can be.
/// Extents stay open if the segment has a family.
GraphPtr trace(const Module& module, const Function& function, std::span<const size_t> last_uses,
               size_t begin, std::span<const Slot> slots, Segment& segment);

}  // namespace fuselet
