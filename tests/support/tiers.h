// The tables of kernels that the tests run.
#pragma once

#include <vector>

#include "base/cpu.h"
#include "kernels/kernels.h"

namespace fuselet::test {

/// All that the processor has or, if `FUSELET_TEST_TIER` is set, only its highest.
std::vector<Tier> tested_tiers();

/// The x86 tiers on portable operations, the last two with bf16. A cross build has none.
std::vector<kernels::Kernels> emulated_tiers();

}  // namespace fuselet::test
