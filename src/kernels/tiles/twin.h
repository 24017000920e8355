// The GEMM tile of bytes for x86 without VNNI, where most weights are small, as with one scale for
// a whole matrix. It sums the products of two words in int16 before it widens them, which takes
// five instructions in place of eight. `split_twin` has taken out of the panel whatever could
// overflow those sums, and the tile adds that excess afterwards. So the result is exact.
#pragma once

#include "kernels/words.h"

namespace fuselet::kernels::FUSELET_TIER {

struct TwinTile {
  using Kind = Quads;
  using Sums = I32;
  static constexpr int widest = 4;
  static constexpr int best_width = registers >= 32 ? 4 : 2;

  /// Beside the sums come two rows of weights, two words of input and two products.
  static constexpr int highest(int width) {
    return lesser(greater((registers - 2 * width - 4) / width, 1), 8);
  }

  template <int height, int width>
  FUSELET_INLINE static void add(I32 (&sums)[height][width], const Byte* const (&rows)[height],
                                 const Gemm& gemm, const Byte* ahead) {
    constexpr Index twin_bytes = 2 * width * vector_bytes;
    const Byte* weights = gemm.panel;
    for (Index at = gemm.taps[0], end = at + gemm.depth * 4; at != end;
         at += 8, weights += twin_bytes) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += line_bytes;
      add_twin(sums, rows, at, weights);
    }
    add_excess(sums, rows, gemm);
  }

  template <int height, int width>
  FUSELET_INLINE static void add_excess(I32 (&sums)[height][width],
                                        const Byte* const (&rows)[height], const Gemm& gemm) {
    constexpr Index twin_bytes = 2 * width * vector_bytes;
    const Byte* excess = gemm.excess;
    for (Index left = gemm.excess_count; left > 0; --left, excess += sizeof(Index) + twin_bytes)
      add_twin(sums, rows, load<Index>(excess), excess + sizeof(Index));
  }

  /// Of the four weights that meet in one int16, the positive ones may add up to 128, and so may
  /// the negative ones.
  static bool split_twin(Byte* twin, Index vectors, Byte* excess) {
    I16 any{};
    for (Index v = 0; v < vectors; ++v) {
      I16 above = 128 - I16{};
      I16 below = -above;
      const auto keep = [&](I16 weights) FUSELET_LAMBDA {
        const I16 kept = lesser(greater(weights, below), above);
        above -= greater(kept, I16{});
        below -= lesser(kept, I16{});
        return bits<U16>(kept);
      };
      for (Index at = v * vector_bytes; at < 2 * vectors * vector_bytes;
           at += vectors * vector_bytes) {
        const auto all = load<U16>(twin + at);
        const U16 low = keep(bits<I16>(all << 8) >> 8) & 255;
        const auto kept = bits<U8>(low | keep(bits<I16>(all) >> 8) << 8);
        store(twin + at, kept);
        store(excess + at, bits<U8>(all) - kept);
        any |= bits<I16>(bits<U8>(all) - kept);
      }
    }
    return any_lane(bits<I32>(any));
  }

 private:
  template <int height, int width>
  FUSELET_INLINE static void add_twin(I32 (&sums)[height][width], const Byte* const (&rows)[height],
                                      Index at, const Byte* weights) {
    I32 loaded[2 * width];
    FUSELET_UNROLL
    for (int v = 0; v < 2 * width; ++v) loaded[v] = load<I32>(weights + v * vector_bytes);
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      const auto first = bits<I32>(V::broadcast(rows[r] + at));
      const auto second = bits<I32>(V::broadcast(rows[r] + at + 4));
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) {
        const I16 pairs = V::add_short_products(V::add_short_products(I16{}, first, loaded[v]),
                                                second, loaded[width + v]);
        sums[r][v] = V::dot_pairs(sums[r][v], bits<I32>(pairs), splat(0x10001));
      }
    }
  }
};

}  // namespace fuselet::kernels::FUSELET_TIER
