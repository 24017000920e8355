// What the GEMMs on floats of 16 bits share. `round` makes one vector of those from two of floats.
#pragma once

#include "kernels/gemm.h"

namespace fuselet::kernels::FUSELET_TIER {

template <auto round>
FUSELET_INLINE void round_row(const Byte* from, Index count, Byte* to) {
  for_vectors<2 * lanes>(count, [&](Index at, Index some) FUSELET_LAMBDA {
    const F32 low = load_words(from + at * 4, some);
    const F32 high = load_words(from + at * 4 + vector_bytes, greater<Index>(some - lanes, 0));
    store_bytes(to + at * 2, bits<U8>(round(low, high)), some * 2);
  });
}

template <class Tile, auto round>
void add_short_float_gemms(ProductKernels& table) {
  add_gemms<Tile>(table);
  table.stage = [](const Rows& block, int /*flip*/) {
    for (Index row = 0; row < block.rows; ++row) {
      round_row<round>(block.from + row * block.from_stride, block.count,
                       block.to + row * block.to_stride);
    }
  };
  table.convert = [](const Byte* from, Index count, const ByteFormat& /*format*/, Byte* to) {
    round_row<round>(from, count, to);
    return 0;
  };
}

}  // namespace fuselet::kernels::FUSELET_TIER
