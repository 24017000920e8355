// Loops that do nothing but multiply and add in registers, to find what a core can do at best.
// peak.cpp is compiled per tier, so it must not use the standard library.
#pragma once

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

// clang-format off
namespace portable { PeakLoops peak_loops(); }
namespace avx2 { PeakLoops peak_loops(); }
namespace avx512 { PeakLoops peak_loops(); }
namespace avx512_vnni { PeakLoops peak_loops(); }
// clang-format on

}  // namespace fuselet::kernels
