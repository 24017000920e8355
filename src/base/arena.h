// Offsets in one block of memory for tensors with known lifetimes.
#pragma once

#include <span>

#include "base/sizes.h"

namespace fuselet {

struct Lifetime {
  int64_t bytes = 0;
  /// The first and the last step that use the tensor.
  size_t first = 0;
  size_t last = 0;
};

struct ArenaLayout {
  /// Aligned. Tensors that live at the same time do not overlap.
  Ints offsets{};
  int64_t bytes = 0;
  /// The most that live at one step, which no layout could go below.
  int64_t live_bytes = 0;
};

ArenaLayout lay_out(std::span<const Lifetime> tensors);

/// Keeps the order of a layout, and finds new offsets in one pass when the sizes change.
class ArenaOrder {
 public:
  ArenaOrder() = default;
  ArenaOrder(std::span<const Lifetime> tensors, const Ints& offsets);

  /// Fills `offsets` for tensors of these sizes, and returns the bytes of the arena.
  int64_t place(const Ints& bytes, Ints& offsets) const;

 private:
  /// Pairs of tensors that are neighbours at some step, by the offset of the upper one.
  struct Support {
    size_t lower;
    size_t upper;
  };
  std::vector<Support> supports_;
};

}  // namespace fuselet
