// The GEMM tile of AArch64's matrix instructions. Each multiplies two words of two rows by two
// words of two channels. The weights are arranged for that beforehand, and the rows are paired
// here, which takes the same units as the products: so the tile is wide and low.
#pragma once

#include "kernels/words.h"

namespace fuselet::kernels::FUSELET_TIER {

template <class WordKind, class Simd = V>
struct MatrixTile {
  using Kind = WordKind;
  using Sums = typename Kind::Sums;
  static constexpr int widest = 6;
  static constexpr int best_width = 6;

  /// The sums, a vector of each row and two of weights fill the registers.
  static constexpr int highest(int width) {
    return lesser((registers - 2) / (width + 1) / 2 * 2, 8);
  }

  /// Two words of each channel come to lie side by side. A last odd word stays as it is.
  static void arrange(Byte* stretch, Index vectors, Index depth) {
    for (; depth >= 2; depth -= 2, stretch += 2 * vectors * vector_bytes) {
      Sums words[2 * widest];
      __builtin_memcpy(words, stretch, 2 * vectors * vector_bytes);
      for (Index v = 0; v < vectors; ++v) {
        store(stretch + 2 * v * vector_bytes, zip_words<0>(words[v], words[vectors + v]));
        store(stretch + (2 * v + 1) * vector_bytes, zip_words<1>(words[v], words[vectors + v]));
      }
    }
  }

  template <int height, int width>
  FUSELET_INLINE static void add(Sums (&sums)[height][width], const Byte* const (&rows)[height],
                                 const Gemm& gemm, const Byte* ahead) {
    // An odd last row pairs with itself.
    constexpr int pairs = (height + 1) / 2;
    Sums squares[pairs][2 * width];
    FUSELET_UNROLL
    for (int p = 0; p < pairs; ++p) {
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) {
        const Sums lower = sums[lesser(2 * p + 1, height - 1)][v];
        squares[p][2 * v] = zip_halves<0>(sums[2 * p][v], lower);
        squares[p][2 * v + 1] = zip_halves<1>(sums[2 * p][v], lower);
      }
    }
    const Byte* weights = gemm.panel;
    const Index depth = gemm.depth;
    const Index* tap = gemm.taps;
    const Index* const last = tap + gemm.tap_count;
    do {
      Index at = *tap;
      for (const Index end = at + (depth & -lanes) * 4; at != end; at += vector_bytes)
        add_words<lanes>(squares, rows, at, weights, ahead);
      if ((depth & 2) != 0) add_words<2>(squares, rows, at, weights, ahead);
      if ((depth & 1) != 0) add_words<1>(squares, rows, at + (depth & 2) * 4, weights, ahead);
    } while (++tap != last);
    repeat<height>([&](auto r) FUSELET_LAMBDA {
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v)
        sums[r][v] = zip_halves<r % 2>(squares[r / 2][2 * v], squares[r / 2][2 * v + 1]);
    });
  }

 private:
  template <int half>
  FUSELET_INLINE static Sums zip_words(Sums a, Sums b) {
    return shuffle<lanes, [](int i) { return 2 * half + i / 2 + i % 2 * 4; }>(a, b);
  }
  template <int half>
  FUSELET_INLINE static Sums zip_halves(Sums a, Sums b) {
    using Halves = Vector<std::uint64_t>;
    return bits<Sums>(pick_lanes<half, 2 + half>(bits<Halves>(a), bits<Halves>(b)));
  }

  template <int words, int pairs, int columns, int height>
  FUSELET_INLINE static void add_words(Sums (&squares)[pairs][columns],
                                       const Byte* const (&rows)[height], Index at,
                                       const Byte*& weights, const Byte*& ahead) {
    Sums inputs[2][pairs];
    FUSELET_UNROLL
    for (int p = 0; p < pairs; ++p) {
      const Sums upper = V::load_first<words, Sums>(rows[2 * p] + at);
      const Sums lower = V::load_first<words, Sums>(rows[lesser(2 * p + 1, height - 1)] + at);
      inputs[0][p] = zip_halves<0>(upper, lower);
      inputs[1][p] = zip_halves<1>(upper, lower);
      if (words == lanes) Simd::keep_in_order(inputs[0][p], inputs[1][p]);
    }
    repeat<(words + 1) / 2 * (columns / 2)>([&](auto turn) FUSELET_LAMBDA {
      constexpr int half = turn / (columns / 2);
      constexpr int v = turn % (columns / 2);
      const Byte* from = weights + turn * lesser(words, 2) * vector_bytes;
      const Sums first = words == 1 ? zip_words<0>(load<Sums>(from), Sums{}) : load<Sums>(from);
      const Sums second =
          words == 1 ? zip_words<1>(load<Sums>(from), Sums{}) : load<Sums>(from + vector_bytes);
      FUSELET_UNROLL
      for (int p = 0; p < pairs; ++p)
        Simd::multiply_halves(squares[p][2 * v], inputs[half][p], first);
      if (turn < words) __builtin_prefetch(ahead + turn * line_bytes, 0, 2);
      FUSELET_UNROLL
      for (int p = 0; p < pairs; ++p)
        Simd::multiply_halves(squares[p][2 * v + 1], inputs[half][p], second);
    });
    weights = opaque(weights + words * (columns / 2) * vector_bytes);
    ahead = opaque(ahead + words * line_bytes);
  }
};

}  // namespace fuselet::kernels::FUSELET_TIER
