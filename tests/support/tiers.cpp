#include "support/tiers.h"

#include <cstdlib>

#include "kernels/families.h"

namespace fuselet::kernels {
FUSELET_DECLARE_TIER(emulated_avx2)
FUSELET_DECLARE_TIER(emulated_avx512)
FUSELET_DECLARE_TIER(emulated_avx512_vnni)
FUSELET_DECLARE_TIER(emulated_amx)
FUSELET_DECLARE_TIER(emulated_bf16)
}  // namespace fuselet::kernels

namespace fuselet::test {

std::vector<Tier> tested_tiers() {
  if (std::getenv("FUSELET_TEST_TIER") != nullptr) return {native_tier()};
  std::vector<Tier> tiers;
  for (int tier = 0; tier <= static_cast<int>(native_tier()); ++tier)
    tiers.push_back(static_cast<Tier>(tier));
  return tiers;
}

std::vector<kernels::Kernels> emulated_tiers() {
#ifdef FUSELET_EMULATED_TIERS
  using namespace kernels;
  std::vector<Kernels> tables{
      {.name = "emulated_avx2"}, {.name = "emulated_avx512"}, {.name = "emulated_avx512_vnni"}};
  emulated_avx2::add_real_kernels(tables[0]);
  emulated_avx2::add_integer_kernels(tables[0]);
  emulated_avx512::add_real_kernels(tables[1]);
  emulated_avx512::add_integer_kernels(tables[1]);
  emulated_avx512::add_real_kernels(tables[2]);
  emulated_avx512_vnni::add_integer_kernels(tables[2]);
  emulated_bf16::add_bfloat_kernels(tables[2]);
  tables.push_back(tables[2]);
  tables[3].name = "emulated_amx";
  emulated_amx::add_amx_kernels(tables[3]);
  return tables;
#else
  return {};
#endif
}

}  // namespace fuselet::test
