#include "base/cpu.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/text.h"

namespace fuselet {
namespace {

constexpr auto tier_names =
    std::to_array<std::string_view>({"portable", "avx2", "avx512", "avx512_vnni"});

/// Applies the quotas of this process's control group and of those above it.
int64_t limit_by_quota(int64_t cores) {
  const auto limit = [&](std::istream& quota_from, std::istream& period_from) {
    int64_t quota = 0;
    int64_t period = 0;
    if (quota_from >> quota && period_from >> period && quota > 0 && period > 0) {
      cores = std::min(cores, ceil_div(quota, period));
    }
  };
  std::ifstream version1_quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream version1_period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  limit(version1_quota, version1_period);

  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      std::ifstream both("/sys/fs/cgroup" / group / "cpu.max");
      limit(both, both);
      if (!group.has_relative_path()) break;
    }
  }
  return cores;
}

}  // namespace

std::string_view to_text(Tier tier) { return tier_names[static_cast<size_t>(tier)]; }

Tier native_tier() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Tier::portable;
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return Tier::avx2;
  }
  return __builtin_cpu_supports("avx512vnni") ? Tier::avx512_vnni : Tier::avx512;
#else
  return Tier::portable;
#endif
}

Tier chosen_tier() {
  const char* cap = std::getenv("FUSELET_ISA");
  if (cap == nullptr || *cap == '\0') return native_tier();
  // "AVX-512 VNNI" and "avx512vnni" are the same.
  const auto plain = [](std::string_view name) {
    std::string letters;
    for (const unsigned char c : name) {
      if (std::isalnum(c) != 0) letters += static_cast<char>(std::tolower(c));
    }
    return letters;
  };
  const auto* found = std::ranges::find(tier_names, plain(cap), plain);
  require(found != tier_names.end(), "FUSELET_ISA is \"{}\", but must be one of {}", cap,
          join(std::vector<std::string>(tier_names.begin(), tier_names.end())));
  return std::min(native_tier(), static_cast<Tier>(found - tier_names.begin()));
}

int usable_cores() {
  cpu_set_t mask;
  const int64_t cores = sched_getaffinity(0, sizeof(mask), &mask) == 0
                            ? CPU_COUNT(&mask)
                            : sysconf(_SC_NPROCESSORS_ONLN);
  return cores <= 1 ? 1 : static_cast<int>(limit_by_quota(cores));
}

int64_t level2_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  // Under a hypervisor each query traps.
  static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (reported > 0) return std::clamp<int64_t>(reported, 128 << 10, 2 << 20);
#endif
  return 256 << 10;
}

}  // namespace fuselet
