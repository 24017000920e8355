// Picks the table of kernels at run time.
#pragma once

#include "base/cores.h"
#include "base/cpu.h"
#include "kernels/kernels.h"

namespace fuselet::kernels {

/// The processor must support `tier`. Kernels that are ordered for a Cortex-A55 give the same bits.
Kernels kernels_for(Tier tier, bool is_for_a55 = core_traits().are_a55);

}  // namespace fuselet::kernels
