// The usual panels' GEMMs, with their instructions in the order that suits a Cortex-A55.
#include "kernels/gemm.h"

#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

template <class Kind>
void replace_best_gemm(ProductKernels& table) {
  using Tile = ByLaneTile<Kind, true>;
  table.gemm[Tile::best_width - 1] = gemm<Tile, Tile::best_width>;
}

}  // namespace

void add_a55_kernels(Kernels& table) {
  replace_best_gemm<Floats>(table.floats);
  replace_best_gemm<Quads>(table.quads);
}

}  // namespace fuselet::kernels::FUSELET_TIER
