#include "base/cpu.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "base/text.h"

namespace fuselet {
namespace {

#define FUSELET_NAME(tier) #tier,
constexpr auto tier_names = std::to_array<std::string_view>({FUSELET_FOR_TIERS(FUSELET_NAME)});

#if defined(__x86_64__)
/// Linux lends AMX's registers only to a process that asks. Older headers lack the request's name.
bool gets_amx() {
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  constexpr unsigned bf16_and_int8 = 1 << 22 | 1 << 25;
  unsigned ignored = 0;
  unsigned features = 0;
  __cpuid_count(7, 0, ignored, ignored, ignored, features);
  return (features & bf16_and_int8) == bf16_and_int8 &&
         syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}
#elif defined(__aarch64__)
// The kernel reports what all cores have. Older C libraries lack the names of these bits.
bool has_dotprod() { return (getauxval(AT_HWCAP) >> 20 & 1) != 0; }
bool has_i8mm() { return (getauxval(AT_HWCAP2) >> 13 & 1) != 0; }
bool has_bf16() { return (getauxval(AT_HWCAP2) >> 14 & 1) != 0; }
#endif

/// The highest of the tiers that need no permission.
Tier free_tier() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Tier::portable;
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return Tier::avx2;
  }
  return __builtin_cpu_supports("avx512vnni") ? Tier::avx512_vnni : Tier::avx512;
#elif defined(__aarch64__)
  if (!has_dotprod()) return Tier::neon;
  return has_i8mm() ? Tier::i8mm : Tier::dotprod;
#elif defined(__arm__)
  return (getauxval(AT_HWCAP) & HWCAP_ARM_NEON) != 0 ? Tier::neon : Tier::portable;
#else
  return Tier::portable;
#endif
}

Tier best_tier_up_to(Tier cap) {
#if defined(__x86_64__)
  if (cap == Tier::amx && free_tier() == Tier::avx512_vnni) {
    static const bool granted = gets_amx();
    if (granted) return Tier::amx;
  }
#endif
  return std::min(free_tier(), cap);
}

}  // namespace

std::string_view to_text(Tier tier) { return tier_names[static_cast<size_t>(tier)]; }

Tier native_tier() { return best_tier_up_to(static_cast<Tier>(tier_names.size() - 1)); }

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
  return best_tier_up_to(static_cast<Tier>(found - tier_names.begin()));
}

bool has_halves() {
#if defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
#else
  return false;
#endif
}

bool has_bfloats([[maybe_unused]] Tier tier) {
#if defined(__x86_64__)
  return tier >= Tier::avx512_vnni && __builtin_cpu_supports("avx512bf16");
#elif defined(__aarch64__)
  return tier == Tier::i8mm && has_bf16();
#else
  return false;
#endif
}

}  // namespace fuselet
