#include "kernels/dispatch.h"

#include "kernels/families.h"

namespace fuselet::kernels {

FUSELET_DECLARE_TIER(portable)
FUSELET_DECLARE_TIER(avx2)
FUSELET_DECLARE_TIER(avx512)
FUSELET_DECLARE_TIER(avx512_vnni)
FUSELET_DECLARE_TIER(avx512_bf16)

Kernels kernels_for(Tier tier) {
  Kernels table{.name = to_text(tier).data()};
  switch (tier) {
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
      avx512::add_real_kernels(table);
      avx512_vnni::add_integer_kernels(table);
      if (__builtin_cpu_supports("avx512bf16")) avx512_bf16::add_bfloat_kernels(table);
      break;
#endif
    default:
      portable::add_real_kernels(table);
      portable::add_integer_kernels(table);
  }
  return table;
}

}  // namespace fuselet::kernels
