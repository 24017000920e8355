// The GEMM tile of processors that spread a word over a vector as they load it.
#pragma once

#include "kernels/words.h"

namespace fuselet::kernels::FUSELET_TIER {

template <class WordKind>
struct BroadcastTile {
  using Kind = WordKind;
  using Sums = typename Kind::Sums;
  static constexpr int widest = 4;
  static constexpr int best_width = registers >= 32 ? 4 : 2;

  /// The sums, one row of weights and one word of input fill the registers. More than eight rows
  /// would need more pointers than x86 has registers for.
  static constexpr int highest(int width) {
    return lesser((registers - width - 1 - Kind::temporaries) / width, 8);
  }

  template <int height, int width>
  FUSELET_INLINE static void add(Sums (&sums)[height][width], const Byte* const (&rows)[height],
                                 const Gemm& gemm, const Byte* ahead) {
    const Byte* weights = gemm.panel;
    Index tap = 0;
    do {
      Index at = gemm.taps[tap];
      const Index end = at + gemm.depth * 4;
      do {
        Sums loaded[width];
        FUSELET_UNROLL
        for (int v = 0; v < width; ++v)
          loaded[v] = Kind::template load_weights<Sums>(weights + v * Kind::weight_bytes);
        __builtin_prefetch(ahead, 0, 2);
        FUSELET_UNROLL
        for (int r = 0; r < height; ++r) {
          const Sums word = bits<Sums>(V::broadcast(rows[r] + at));
          FUSELET_UNROLL
          for (int v = 0; v < width; ++v) sums[r][v] = Kind::add(sums[r][v], word, loaded[v]);
        }
        weights += width * Kind::weight_bytes;
        ahead += line_bytes;
        at += 4;
      } while (at != end);
    } while (++tap != gemm.tap_count);
  }
};

}  // namespace fuselet::kernels::FUSELET_TIER
