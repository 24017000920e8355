// Loops that do nothing but multiply and add in registers, to find what a core can do at best.
// peak.cpp is compiled per tier, so it must not use the standard library.
#pragma once

#include "base/tiers.h"
#include "kernels/kernels.h"

namespace fuselet::kernels {

struct PeakLoop {
  /// Works on a vector at `memory` for each chain, and one more.
  void (*run)(Byte* memory, Index turns) = nullptr;
  Index words_per_turn = 0;
};

struct PeakLoops {
  PeakLoop floats{};
  PeakLoop pairs{};
  PeakLoop quads{};
};

#define FUSELET_DECLARE_PEAKS(tier) \
  namespace tier {                  \
  PeakLoops peak_loops();           \
  }
FUSELET_FOR_TIERS(FUSELET_DECLARE_PEAKS)

}  // namespace fuselet::kernels
