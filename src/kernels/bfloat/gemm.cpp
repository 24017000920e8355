// The GEMM of `fast_math`: operands rounded to bf16, sums in fp32.
#include "kernels/gemm.h"

#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

FUSELET_INLINE void round_row(const Byte* from, Index count, Byte* to) {
  for_vectors<2 * lanes>(count, [&](Index at, Index some) FUSELET_LAMBDA {
    const F32 low = load_words(from + at * 4, some);
    const F32 high = load_words(from + at * 4 + vector_bytes, greater<Index>(some - lanes, 0));
    store_bytes(to + at * 2, bits<U8>(V::to_bfloats(low, high)), some * 2);
  });
}

void stage(const Rows& block, int /*flip*/) {
  for (Index row = 0; row < block.rows; ++row) {
    round_row(block.from + row * block.from_stride, block.count, block.to + row * block.to_stride);
  }
}

std::int32_t convert(const Byte* from, Index count, const ByteFormat& /*format*/, Byte* to) {
  round_row(from, count, to);
  return 0;
}

}  // namespace

void add_bfloat_kernels(Kernels& table) {
  add_gemms<BfloatTile>(table.bfloats);
  table.bfloats.stage = stage;
  table.bfloats.convert = convert;
}

}  // namespace fuselet::kernels::FUSELET_TIER
