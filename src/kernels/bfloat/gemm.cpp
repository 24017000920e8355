// The GEMM of `fast_math`: operands rounded to bf16, sums in fp32.
#include "kernels/families.h"
#include "kernels/short_floats.h"

namespace fuselet::kernels::FUSELET_TIER {

void add_bfloat_kernels(Kernels& table) {
  add_short_float_gemms<BfloatTile, V::to_bfloats>(table.bfloats);
}

}  // namespace fuselet::kernels::FUSELET_TIER
