#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {

void add_integer_kernels(Kernels& table) {
  add_integer_gemm(table);
  add_integer_depthwise(table);
  add_integer_winograd(table);
  add_integer_compact(table);
}

}  // namespace fuselet::kernels::FUSELET_TIER
