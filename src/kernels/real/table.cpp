#include "kernels/families.h"
#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {

void add_real_kernels(Kernels& table) {
  table.lanes = lanes;
  add_float_gemm(table);
  add_float_depthwise(table);
  add_winograd(table);
  add_maps(table);
  add_gates(table);
  add_reductions(table);
  add_searches(table);
  add_movement(table);
  add_resampling(table);
  add_frames(table);
  add_fourier(table);
  add_float_compact(table);
  add_attention(table);
  add_span_attention(table);
  add_rotary(table);
}

}  // namespace fuselet::kernels::FUSELET_TIER
