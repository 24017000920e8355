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

}  // namespace fuselet
