#include "peak.h"

#include "kernels/words.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// Enough to hide the latency of a product and a sum on two ports, and few enough not to spill.
constexpr int chains = registers * 3 / 4;
/// In one turn. GCC copies registers at the end of each, which must not show in the time.
constexpr int links = 8;

template <class Kind>
void run_chains(Byte* memory, Index turns) {
  using Sums = typename Kind::Sums;
  Sums sums[chains];
  FUSELET_UNROLL
  for (int i = 0; i < chains; ++i) sums[i] = load<Sums>(memory + i * vector_bytes);
  const Sums weights = load<Sums>(memory + chains * vector_bytes);
  for (; turns > 0; --turns) {
    // Each sum is its own input, or the compiler would compute the product once.
    FUSELET_UNROLL
    for (int link = 0; link < links; ++link) {
      FUSELET_UNROLL
      for (Sums& sum : sums) sum = Kind::add(sum, sum, weights);
    }
  }
  FUSELET_UNROLL
  for (int i = 0; i < chains; ++i) store(memory + i * vector_bytes, sums[i]);
}

}  // namespace

PeakLoops peak_loops() {
  return {
      .floats = {run_chains<Floats>, chains * links * lanes},
      .pairs = {run_chains<Pairs>, chains * links * lanes},
#if FUSELET_QUADS
      .quads = {run_chains<Quads>, chains * links * lanes},
#endif
  };
}

}  // namespace fuselet::kernels::FUSELET_TIER
