// The GEMM tile of NEON: it loads four words of each row at once, and multiplies by their lanes.
#pragma once

#include "kernels/words.h"

namespace fuselet::kernels::FUSELET_TIER {

template <class WordKind>
struct ByLaneTile {
  using Kind = WordKind;
  using Sums = typename Kind::Sums;
  static constexpr int widest = 4;
  static constexpr int best_width = registers >= 32 ? 4 : 2;

  /// The sums, a vector of each row and two of weights fill the registers.
  static constexpr int highest(int width) { return lesser((registers - 2) / (width + 1), 8); }

  template <int height, int width>
  FUSELET_INLINE static void add(Sums (&sums)[height][width], const Byte* const (&rows)[height],
                                 const Gemm& gemm, const Byte* ahead) {
    const Byte* weights = gemm.panel;
    const Index depth = gemm.depth;
    const Index* tap = gemm.taps;
    const Index* const last = tap + gemm.tap_count;
    do {
      Index at = *tap;
      for (const Index end = at + (depth & -lanes) * 4; at != end; at += vector_bytes)
        add_words<lanes>(sums, rows, at, weights, ahead);
      for (const Index end = at + (depth & (lanes - 1)) * 4; at != end; at += 4)
        add_words<1>(sums, rows, at, weights, ahead);
    } while (++tap != last);
  }

 private:
  /// Each vector of weights is loaded one turn early, so that an in-order core never waits for it.
  template <int words, int height, int width>
  FUSELET_INLINE static void add_words(Sums (&sums)[height][width],
                                       const Byte* const (&rows)[height], Index at,
                                       const Byte*& weights, const Byte*& ahead) {
    Sums next = Kind::template load_weights<Sums>(weights);
    Sums inputs[height];
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) inputs[r] = V::load_first<words, Sums>(rows[r] + at);
    repeat<words * width>([&](auto turn) FUSELET_LAMBDA {
      constexpr int word = turn / width;
      constexpr int v = turn % width;
      const Sums loaded = next;
      if (turn + 1 < words * width)
        next = Kind::template load_weights<Sums>(weights + (turn + 1) * Kind::weight_bytes);
      repeat<Kind::parts>([&](auto part) FUSELET_LAMBDA {
        FUSELET_UNROLL
        for (int r = 0; r < height; ++r) {
          // A Cortex-A53, which lacks dot products, stalls once for each run of loads. Later cores
          // issue a load beside a product.
          if (v == 0 && part == 0 && r == (FUSELET_QUADS ? height / 2 : 0))
            __builtin_prefetch(ahead + word * line_bytes, 0, 2);
          Kind::template add_by_lane<word, part>(sums[r][v], inputs[r], loaded);
        }
      });
    });
    weights = opaque(weights + words * width * Kind::weight_bytes);
    ahead = opaque(ahead + words * line_bytes);
  }
};

}  // namespace fuselet::kernels::FUSELET_TIER
