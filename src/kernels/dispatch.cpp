#include "kernels/dispatch.h"

#include "kernels/families.h"

namespace fuselet::kernels {

FUSELET_FOR_TIERS(FUSELET_DECLARE_TIER)
FUSELET_DECLARE_TIER(bf16)
FUSELET_DECLARE_TIER(fp16)

Kernels kernels_for(Tier tier) {
  Kernels table{.name = to_text(tier).data()};
  switch (tier) {
    case Tier::portable:
      portable::add_real_kernels(table);
      portable::add_integer_kernels(table);
      break;
#if defined(__x86_64__)
    case Tier::avx2:
      avx2::add_real_kernels(table);
      avx2::add_integer_kernels(table);
      break;
    case Tier::avx512:
      avx512::add_real_kernels(table);
      avx512::add_integer_kernels(table);
      break;
    case Tier::avx512_vnni:
    case Tier::amx:
      avx512::add_real_kernels(table);
      avx512_vnni::add_integer_kernels(table);
      if (has_bfloats(tier)) bf16::add_bfloat_kernels(table);
      if (tier == Tier::amx) amx::add_amx_kernels(table);
      break;
#elif defined(__aarch64__) || defined(__arm__)
    case Tier::neon:
      neon::add_real_kernels(table);
      neon::add_integer_kernels(table);
      break;
#endif
#if defined(__aarch64__)
    case Tier::dotprod:
      neon::add_real_kernels(table);
      dotprod::add_integer_kernels(table);
      if (has_halves()) fp16::add_half_kernels(table);
      break;
    case Tier::i8mm:
      neon::add_real_kernels(table);
      dotprod::add_integer_kernels(table);
      i8mm::add_matrix_kernels(table);
      if (has_halves()) fp16::add_half_kernels(table);
      if (has_bfloats(tier)) bf16::add_bfloat_kernels(table);
      break;
#endif
  }
  return table;
}

}  // namespace fuselet::kernels
