// What this machine's processor offers to this process.
#pragma once

#include <string_view>

#include "base/sizes.h"

namespace fuselet {

/// Instruction sets that the kernels are compiled for. Each includes those before it.
enum class Tier : uint8_t { portable, avx2, avx512, avx512_vnni };

std::string_view to_text(Tier tier);

/// The highest tier that the processor and the system support.
Tier native_tier();

/// The native tier, capped by the environment variable `FUSELET_ISA`.
Tier chosen_tier();

/// The cores in the affinity mask, limited by the container's CPU quota.
int usable_cores();

/// The size of one core's level-2 cache, or a modest guess if the system does not say.
int64_t level2_cache_bytes();

}  // namespace fuselet
