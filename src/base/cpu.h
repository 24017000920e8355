// The instructions that this machine's processor offers.
#pragma once

#include <string_view>

#include "base/sizes.h"
#include "base/tiers.h"

namespace fuselet {

#define FUSELET_ENUMERATOR(tier) tier,
enum class Tier : uint8_t { FUSELET_FOR_TIERS(FUSELET_ENUMERATOR) };
#undef FUSELET_ENUMERATOR

std::string_view to_text(Tier tier);

/// The highest tier that the processor and the system support.
Tier native_tier();

/// The native tier, capped by the environment variable `FUSELET_ISA`.
Tier chosen_tier();

/// Whether the bf16 kernels build on `tier`, and the processor has their instructions.
bool has_bfloats(Tier tier);

/// Whether the processor is an AArch64 one that computes in fp16.
bool has_halves();

}  // namespace fuselet
