// Picks the table of kernels at run time.
#pragma once

#include "base/cpu.h"
#include "kernels/kernels.h"

namespace fuselet::kernels {

/// The processor must support `tier`.
Kernels kernels_for(Tier tier);

}  // namespace fuselet::kernels
