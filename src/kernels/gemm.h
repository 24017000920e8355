// The indirect GEMM, for any kind of word. A tile's `add` is its innermost loops, which also fetch
// a line from `ahead` for every word.
#pragma once

#include "kernels/dots.h"
#if FUSELET_BY_LANE
#include "kernels/tiles/by_lane.h"
#include "kernels/tiles/matrix.h"
#else
#include "kernels/tiles/broadcast.h"
#endif

namespace fuselet::kernels::FUSELET_TIER {

#if FUSELET_BY_LANE
template <class Kind>
using UsualTile = ByLaneTile<Kind>;
using BfloatTile = MatrixTile<Bfloats>;
#else
template <class Kind>
using UsualTile = BroadcastTile<Kind>;
using BfloatTile = BroadcastTile<Bfloats>;
#endif

/// Computes `tiles` tiles from `row` on.
template <class Tile, int height, int width>
[[gnu::noinline]] void gemm_tiles(const Gemm& gemm, Index row, Index tiles, Index& fetched) {
  using Sums = typename Tile::Sums;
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
    add_row_terms(sums, gemm, row, height);
    // With nothing left to fetch, the prefetches follow the panel itself and cost next to nothing.
    const Byte* ahead = fetched < gemm.upcoming_bytes ? gemm.upcoming + fetched : gemm.panel;
    fetched += gemm.tap_count * gemm.depth * line_bytes;
    Tile::add(sums, rows, gemm, ahead);
    finish_gemm_tile(sums, gemm, row, height);
  }
}

/// Shares the rows evenly between as few tiles as possible, so that no tile is much too low.
template <class Tile, int width, int highest = Tile::highest(width)>
void gemm(const Gemm& gemm) {
  const Index tiles = (gemm.rows + highest - 1) / highest;
  const Index missing = tiles * highest - gemm.rows;
  const Index high = highest - (missing < tiles ? 0 : missing / tiles);
  const Index high_tiles = gemm.rows - tiles * (high - 1);
  Index fetched = 0;
  repeat<highest>([&](auto i) FUSELET_LAMBDA {
    constexpr int height = highest - i;
    if (height == high) gemm_tiles<Tile, height, width>(gemm, 0, high_tiles, fetched);
    if (height == high - 1)
      gemm_tiles<Tile, height, width>(gemm, high_tiles * high, tiles - high_tiles, fetched);
  });
}

/// Takes turns between the panels, a few words at a time. Each sum keeps the order of `gemm`.
template <class Tile>
void gemv(const Gemm* gemms) {
  constexpr int width = Tile::best_width;
  constexpr Index turn_words = 4;
  constexpr Index word_bytes = width * Tile::Kind::weight_bytes;
  typename Tile::Sums sums[streams][1][width];
  repeat<streams>([&](auto s) FUSELET_LAMBDA {
    FUSELET_UNROLL
    for (int v = 0; v < width; ++v)
      sums[s][0][v] = load<typename Tile::Sums>(static_cast<const Byte*>(gemms[s].finish.bias) +
                                                v * vector_bytes);
    add_row_terms(sums[s], gemms[s], 0, 1);
  });
  const Byte* const row[] = {row_of(gemms[0], 0) + gemms[0].taps[0]};
  for_vectors<turn_words>(gemms[0].depth, [&](Index word, Index words) FUSELET_LAMBDA {
    const Index at = word * 4;
    repeat<streams>([&](auto s) FUSELET_LAMBDA {
      const Byte* const weights = gemms[s].panel + word * word_bytes;
      Tile::add(sums[s], row, {.taps = &at, .depth = words, .panel = weights},
                weights + fetch_distance);
    });
  });
  repeat<streams>([&](auto s) FUSELET_LAMBDA {
    if constexpr (requires { &Tile::split_twin; }) Tile::add_excess(sums[s], row, gemms[s]);
    finish_gemm_tile(sums[s], gemms[s], 0, 1);
  });
}

template <class Tile>
void add_tiles(ProductKernels& table) {
  table.best_width = Tile::best_width;
  table.widest = Tile::widest;
  repeat<Tile::widest>([&](auto i) { table.gemm[i] = gemm<Tile, i + 1>; });
  if constexpr (requires { Tile::arrange; }) {
    table.arrange = Tile::arrange;
    table.gemv = nullptr;
  } else {
    table.gemv = gemv<Tile>;
  }
}

template <class Tile>
void add_gemms(ProductKernels& table) {
  add_tiles<Tile>(table);
  repeat<lesser<int>(most_dots, lanes / 2)>(
      [&](auto i) { table.dots[i] = dots<typename Tile::Kind, i + 1>; });
}

}  // namespace fuselet::kernels::FUSELET_TIER
