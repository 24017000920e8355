// The indirect GEMM, for any kind of word.
#pragma once

#include "kernels/dots.h"

namespace fuselet::kernels::FUSELET_TIER {

/// A tile's sums, one row of its weights and one word of its input fill the registers. More than
/// eight rows would need more pointers than x86 has registers for.
template <class Kind, int width>
inline constexpr int tile_height = (registers - width - 1 - Kind::temporaries) / width < 8
                                       ? (registers - width - 1 - Kind::temporaries) / width
                                       : 8;

/// Computes `tiles` tiles from `row` on. Each fetches a line from `upcoming` for every word.
template <class Kind, int height, int width>
[[gnu::noinline]] void gemm_tiles(const Gemm& gemm, Index row, Index tiles, Index& fetched) {
  using Sums = typename Kind::Sums;
  constexpr Index line = 64;
  for (; tiles > 0; --tiles, row += height) {
    Sums sums[height][width];
    const Byte* rows[height];
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      rows[r] = row_of(gemm, row + r);
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v)
        sums[r][v] = load<Sums>(static_cast<const Byte*>(gemm.finish.bias) + v * vector_bytes);
    }
    if constexpr (Kind::is_integer) {
      FUSELET_UNROLL
      for (int r = 0; r < height; ++r) {
        if (gemm.row_terms == nullptr) break;
        FUSELET_UNROLL
        for (Sums& sum : sums[r]) sum = bits<I32>(bits<U32>(sum) + gemm.row_terms[row + r]);
      }
    }
    const Byte* weights = gemm.panel;
    // With nothing left to fetch, the prefetches follow the panel itself and cost next to nothing.
    const Byte* ahead = fetched < gemm.upcoming_bytes ? gemm.upcoming + fetched : weights;
    fetched += gemm.tap_count * gemm.depth * line;
    Index tap = 0;
    do {
      Index at = gemm.taps[tap];
      const Index end = at + gemm.depth * 4;
      do {
        Sums loaded[width];
        FUSELET_UNROLL
        for (int v = 0; v < width; ++v) loaded[v] = load<Sums>(weights + v * vector_bytes);
        __builtin_prefetch(ahead, 0, 2);
        FUSELET_UNROLL
        for (int r = 0; r < height; ++r) {
          const Sums word = splat(load<typename Kind::Word>(rows[r] + at));
          FUSELET_UNROLL
          for (int v = 0; v < width; ++v) sums[r][v] = Kind::add(sums[r][v], word, loaded[v]);
        }
        weights += width * vector_bytes;
        ahead += line;
        at += 4;
      } while (at != end);
    } while (++tap != gemm.tap_count);
    finish_gemm_tile(sums, gemm, row, height);
  }
}

/// Shares the rows evenly between as few tiles as possible, so that no tile is much too low.
template <class Kind, int width>
void gemm(const Gemm& gemm) {
  constexpr int highest = tile_height<Kind, width>;
  const Index tiles = (gemm.rows + highest - 1) / highest;
  const Index missing = tiles * highest - gemm.rows;
  const Index high = highest - (missing < tiles ? 0 : missing / tiles);
  const Index high_tiles = gemm.rows - tiles * (high - 1);
  Index fetched = 0;
  repeat<highest>([&](auto i) FUSELET_LAMBDA {
    constexpr int height = highest - i;
    if (height == high) gemm_tiles<Kind, height, width>(gemm, 0, high_tiles, fetched);
    if (height == high - 1)
      gemm_tiles<Kind, height, width>(gemm, high_tiles * high, tiles - high_tiles, fetched);
  });
}

template <class Kind>
void add_gemms(ProductKernels& table) {
  repeat<widest_panel>([&](auto i) { table.gemm[i] = gemm<Kind, i + 1>; });
  repeat<lesser<int>(most_dots, lanes / 2)>([&](auto i) { table.dots[i] = dots<Kind, i + 1>; });
}

}  // namespace fuselet::kernels::FUSELET_TIER
