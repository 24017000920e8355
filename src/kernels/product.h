// What the GEMM and depthwise kernels share: the three kinds of word, and the end of a tile.
#pragma once

#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {

/// Finishes and stores a tile of float sums, of which `rows` rows and `channels` channels count.
/// `channel` and `row` are where the tile lies in the arrays of `finish`.
template <int height, int width>
FUSELET_INLINE void finish_tile(F32 (&sums)[height][width], const Finish& finish, Index row,
                                Index rows, Index channel, Index channels, Byte* output,
                                Index stride) {
  const auto each = [&](const auto& body) FUSELET_LAMBDA {
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      if (r >= rows) break;
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) body(r, v, v + 1 < width ? lanes : channels - v * lanes);
    }
  };
  if (finish.residual != nullptr) {
    const Index residual_stride = finish.residual_stride;
    const Byte* residual = finish.residual + row * residual_stride + channel * 4;
    each([&](int r, int v, Index count) FUSELET_LAMBDA {
      sums[r][v] += load_words(residual + r * residual_stride + v * vector_bytes, count);
    });
  }
  if (const float* slopes = finish.factors; slopes != nullptr) {
    each([&](int r, int v, Index) FUSELET_LAMBDA {
      sums[r][v] =
          sums[r][v] < 0 ? sums[r][v] * load<F32>(slopes + channel + v * lanes) : sums[r][v];
    });
  }
  if (finish.min > -__builtin_inff()) {
    const F32 min = splat(finish.min);
    each([&](int r, int v, Index) FUSELET_LAMBDA { sums[r][v] = V::max(min, sums[r][v]); });
  }
  if (finish.max < __builtin_inff()) {
    const F32 max = splat(finish.max);
    each([&](int r, int v, Index) FUSELET_LAMBDA { sums[r][v] = V::min(max, sums[r][v]); });
  }
  output += row * stride + channel * 4;
  each([&](int r, int v, Index count) FUSELET_LAMBDA {
    store_words(output + r * stride + v * vector_bytes, sums[r][v], count);
  });
}

/// The same for integer sums.
template <int height, int width>
FUSELET_INLINE void finish_tile(I32 (&sums)[height][width], const Finish& finish, Index row,
                                Index rows, Index channel, Index channels, Byte* output,
                                Index stride) {
  output += row * stride;
  const float* factors = finish.factors;
  const auto scaled = [&](int r, int v) FUSELET_LAMBDA {
    return to_float(sums[r][v]) * load<F32>(factors + channel + v * lanes);
  };
  if (!finish.to_bytes) {
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      if (r >= rows) break;
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) {
        store_words(output + r * stride + (channel + v * lanes) * 4,
                    factors != nullptr ? scaled(r, v) : bits<F32>(sums[r][v]),
                    v + 1 < width ? lanes : channels - v * lanes);
      }
    }
    return;
  }
  // Four vectors narrow to one, which then holds one, two or four rows.
  constexpr int padded = width == 3 ? 4 : width;
  constexpr int group = 4 / padded;
  const Narrowing narrowing(finish.bytes);
  repeat<(height + group - 1) / group>([&](auto which) FUSELET_LAMBDA {
    constexpr int top = which * group;
    const auto rounded = [&](int i) FUSELET_LAMBDA {
      const int r = top + i / padded;
      return r < height && i % padded < width ? V::round_to_int(scaled(r, i % padded)) : I32{};
    };
    const U8 bytes = V::narrow(rounded(0), rounded(1), rounded(2), rounded(3), narrowing);
    repeat<group>([&](auto r) FUSELET_LAMBDA {
      if (top + r >= height || top + r >= rows) return;
      store_bytes<r * padded * lanes, padded * lanes>(output + (top + r) * stride + channel, bytes,
                                                      channels);
    });
  });
}

struct Floats {
  using Word = float;
  using Sums = F32;
  static constexpr int temporaries = vector_bytes == 16 ? 1 : 0;
  FUSELET_INLINE static F32 add(F32 sums, F32 input, F32 weights) {
    return V::fma(input, weights, sums);
  }
};

struct Pairs {
  using Word = std::int32_t;
  using Sums = I32;
  using Weight = std::int16_t;
  static constexpr int temporaries = V::pair_temporaries;
  FUSELET_INLINE static I32 add(I32 sums, I32 input, I32 weights) {
    return V::dot_pairs(sums, input, weights);
  }
};

struct Quads {
  using Word = std::int32_t;
  using Sums = I32;
  using Weight = std::int8_t;
  static constexpr int temporaries = 0;
  FUSELET_INLINE static I32 add(I32 sums, I32 input, I32 weights) {
    return V::dot_quads(sums, input, weights);
  }
};

}  // namespace fuselet::kernels::FUSELET_TIER
