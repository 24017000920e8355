#include "base/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <numeric>
#include <set>

#include "base/control_groups.h"

namespace fuselet {
namespace {

/// What a core of most boards can count on.
constexpr int64_t guessed_cache_bytes = 256 << 10;

int64_t within_reason(int64_t cache_bytes) {
  return std::clamp<int64_t>(cache_bytes, 128 << 10, 2 << 20);
}

/// Applies the quotas of this process's control group and of those above it.
int64_t limit_by_quota(int64_t cores) {
  const auto limit = [&](std::istream& quota_from, std::istream& period_from) {
    int64_t quota = 0;
    int64_t period = 0;
    if (quota_from >> quota && period_from >> period && quota > 0 && period > 0) {
      cores = std::min(cores, ceil_div(quota, period));
    }
  };
  static const std::vector<std::filesystem::path>& groups = *new auto(control_groups("cpu"));
  for (const std::filesystem::path& group : groups) {
    std::ifstream both(group / "cpu.max");
    limit(both, both);
    std::ifstream version1_quota(group / "cpu.cfs_quota_us");
    std::ifstream version1_period(group / "cpu.cfs_period_us");
    limit(version1_quota, version1_period);
  }
  return cores;
}

std::vector<int> allowed_cores() {
  std::vector<int> cores;
  if (cpu_set_t mask; sched_getaffinity(0, sizeof(mask), &mask) == 0) {
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &mask)) cores.push_back(core);
    }
  } else {
    cores.resize(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
    std::iota(cores.begin(), cores.end(), 0);
  }
  return cores;
}

/// 0 if it is not known.
int64_t cache_share(const std::filesystem::path& core) {
  for (const char* index : {"cache/index2", "cache/index1"}) {
    if (number_in(core / index / "level") != 2) continue;
    // A mask in hexadecimal, with commas in between.
    std::ifstream map(core / index / "shared_cpu_map");
    int sharers = 0;
    for (uint32_t word = 0; map >> std::hex >> word; map.ignore()) sharers += std::popcount(word);
    return number_in(core / index / "size") * 1024 / std::max(sharers, 1);
  }
  return 0;
}

}  // namespace

int usable_cores() {
  const int64_t cores = std::ssize(allowed_cores());
  return cores <= 1 ? 1 : static_cast<int>(limit_by_quota(cores));
}

CoreTraits read_core_traits(const std::filesystem::path& folder, std::span<const int> cores) {
  std::set<int64_t> capacities;
  std::set<int64_t> caches;
  for (const int number : cores) {
    const std::filesystem::path core = folder / ("cpu" + std::to_string(number));
    if (capacities.insert(number_in(core / "cpu_capacity")).second)
      caches.insert(cache_share(core));
  }
  caches.erase(0);
  return {caches.empty() ? guessed_cache_bytes : within_reason(*caches.begin()),
          capacities.size() > 1};
}

CoreTraits core_traits() {
  // Under a hypervisor each query traps.
  static const CoreTraits traits = [] {
    CoreTraits found = read_core_traits("/sys/devices/system/cpu", allowed_cores());
#if defined(__x86_64__) && defined(_SC_LEVEL2_CACHE_SIZE)
    // There, the sharers are the threads of one core.
    if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
      found.cache_bytes = within_reason(bytes);
#endif
    return found;
  }();
  return traits;
}

}  // namespace fuselet
