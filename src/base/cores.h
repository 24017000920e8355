// The cores that this process may use, and their caches.
#pragma once

#include <filesystem>
#include <span>

#include "base/sizes.h"

namespace fuselet {

/// The cores in the affinity mask, limited by the container's CPU quota.
int usable_cores();

struct CoreTraits {
  /// The least share that a core has of its level-2 cache.
  int64_t cache_bytes = 0;
  /// Whether some are slower than others, as in big.LITTLE.
  bool are_uneven = false;
};

/// Of the usable cores, with a modest cache where the system does not say.
CoreTraits core_traits();

/// Reads the traits of `cores` from a folder laid out like /sys/devices/system/cpu.
CoreTraits read_core_traits(const std::filesystem::path& folder, std::span<const int> cores);

}  // namespace fuselet
