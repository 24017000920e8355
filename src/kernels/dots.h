// The GEMM for so few output channels that vectors of them would be mostly empty.
#pragma once

#include "kernels/product.h"

namespace fuselet::kernels::FUSELET_TIER {

/// Lane i is the sum of all lanes of `vectors[i]`, for `count` vectors from `first`.
template <int first, int count, class Sums, int total>
FUSELET_INLINE auto sums_across(const Sums (&vectors)[total]) {
  if constexpr (first >= total) {
    return Sums{};
  } else if constexpr (count == 1) {
    return vectors[first];
  } else {
    const Sums low = sums_across<first, count / 2>(vectors);
    const Sums high = sums_across<first + count / 2, count / 2>(vectors);
    // Neighbouring lanes meet first, since shuffles over a distance are slower.
    constexpr int bit = count / 2;
    return wrapping_add(
        shuffle<lanes, [](int i) { return (i & bit) == 0 ? i : int{lanes} + (i ^ bit); }>(low,
                                                                                          high),
        shuffle<lanes, [](int i) { return (i & bit) == 0 ? i ^ bit : int{lanes} + i; }>(low, high));
  }
}

template <int first, class Sums>
FUSELET_INLINE Sums rotated(Sums sums) {
  return shuffle<lanes, [](int i) { return (first + i) % int{lanes}; }>(sums, sums);
}

/// The sums of a tile fill one vector at most.
template <class Kind, int channels>
void dots(const Gemm& args) {
  using Sums = typename Kind::Sums;
  constexpr int height = lesser<int>(lanes / channels, 8);
  const Gemm gemm = args;
  const Sums bias = load<Sums>(gemm.finish.bias);
  for (Index row = 0; row < gemm.rows; row += height) {
    Sums sums[height * channels] = {};
    const Byte* rows[height];
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) rows[r] = row_of(gemm, lesser(row + r, gemm.rows - 1));
    const Byte* weights = gemm.panel;
    for (Index tap = 0; tap < gemm.tap_count; ++tap) {
      const Index start = gemm.taps[tap];
      for_vectors(gemm.depth, [&](Index word, Index count) FUSELET_LAMBDA {
        FUSELET_UNROLL
        for (int r = 0; r < height; ++r) {
          auto input = bits<Sums>(load_words(rows[r] + start + word * 4, count));
          if (channels > 1) V::keep_in_register(input);
          FUSELET_UNROLL
          for (int c = 0; c < channels; ++c) {
            Sums& sum = sums[r * channels + c];
            sum = Kind::add(sum, input, load<Sums>(weights + c * vector_bytes));
          }
        }
        weights += channels * vector_bytes;
      });
    }
    const Sums totals = sums_across<0, lanes>(sums);
    Sums tile[height][1];
    repeat<height>([&](auto r) FUSELET_LAMBDA {
      tile[r][0] = wrapping_add(bias, rotated<r * channels>(totals));
    });
    finish_gemm_tile(tile, gemm, row, gemm.rows - row);
  }
}

}  // namespace fuselet::kernels::FUSELET_TIER
