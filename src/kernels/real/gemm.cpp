#include "kernels/gemm.h"

#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {

void add_float_gemm(Kernels& table) { add_gemms<UsualTile<Floats>>(table.floats); }

}  // namespace fuselet::kernels::FUSELET_TIER
