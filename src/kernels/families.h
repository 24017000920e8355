// The functions by which the files in the folders beside this one enter their
// kernels into a table. Each exists once per tier, in that tier's namespace. integer/ holds what
// dot-product instructions change, and matrix/ and amx/ what the matrix instructions of Arm and x86
// do, so a tier that adds only those shares the rest with the one below it.
#pragma once

#include "kernels/kernels.h"

#define FUSELET_DECLARE_TIER(tier)    \
  namespace tier {                    \
  void add_real_kernels(Kernels&);    \
  void add_integer_kernels(Kernels&); \
  void add_matrix_kernels(Kernels&);  \
  void add_amx_kernels(Kernels&);     \
  void add_bfloat_kernels(Kernels&);  \
  void add_half_kernels(Kernels&);    \
  }

#ifdef FUSELET_TIER
namespace fuselet::kernels {

FUSELET_DECLARE_TIER(FUSELET_TIER)

namespace FUSELET_TIER {

void add_float_gemm(Kernels& table);
void add_float_depthwise(Kernels& table);
void add_winograd(Kernels& table);
void add_maps(Kernels& table);
void add_gates(Kernels& table);
void add_reductions(Kernels& table);
void add_searches(Kernels& table);
void add_movement(Kernels& table);
void add_resampling(Kernels& table);
void add_frames(Kernels& table);
void add_fourier(Kernels& table);
void add_float_compact(Kernels& table);
void add_attention(Kernels& table);
void add_span_attention(Kernels& table);
void add_rotary(Kernels& table);

void add_integer_gemm(Kernels& table);
void add_integer_depthwise(Kernels& table);
void add_integer_winograd(Kernels& table);
void add_integer_compact(Kernels& table);

}  // namespace FUSELET_TIER
}  // namespace fuselet::kernels
#endif
