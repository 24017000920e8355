// The GEMM of four-byte words on matrix instructions, in place of that on dot products.
#include "kernels/gemm.h"

#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {

void add_matrix_kernels(Kernels& table) { add_tiles<MatrixTile<Quads>>(table.quads); }

}  // namespace fuselet::kernels::FUSELET_TIER
