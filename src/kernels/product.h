// The end of a tile, which the GEMM, Winograd and depthwise kernels share.
#pragma once

#include "kernels/words.h"

namespace fuselet::kernels::FUSELET_TIER {

/// Calls `body(row, vector, address)` for the first `rows` rows of a tile in memory.
template <int height, int width, class Address, class Body>
FUSELET_INLINE void for_tile(Address* corner, Index stride, Index rows, const Body& body) {
  FUSELET_UNROLL
  for (int r = 0; r < height; ++r, corner += stride) {
    if (r > 0 && r >= rows) break;
    corner = opaque(corner);
    FUSELET_UNROLL
    for (int v = 0; v < width; ++v) body(r, v, corner + v * vector_bytes);
  }
}

/// Finishes and stores a tile of float sums, of which `rows` rows and `channels` channels count.
/// `channel` and `row` are where the tile lies in the arrays of `finish`.
template <int height, int width>
FUSELET_INLINE void finish_tile(F32 (&sums)[height][width], const Finish& finish, Index row,
                                Index rows, Index channel, Index channels, Byte* output,
                                Index stride) {
  const auto each = [&](const auto& body) FUSELET_LAMBDA {
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) sums[r][v] = body(sums[r][v], v);
    }
  };
  if (finish.residual != nullptr) {
    const Index present = lesser(finish.residual_channels - channel, channels);
    for_tile<height, width>(
        finish.residual + row * finish.residual_stride + channel * 4, finish.residual_stride, rows,
        [&](int r, int v, const Byte* from) FUSELET_LAMBDA {
          sums[r][v] += load_words(from, greater<Index>(present - v * lanes, 0));
        });
  }
  if (const float* slopes = finish.factors; slopes != nullptr) {
    each([&](F32 x, int v)
             FUSELET_LAMBDA { return x < 0 ? x * load<F32>(slopes + channel + v * lanes) : x; });
  }
  if (finish.gate.factor != 0) {
    each([&](F32 x, int) FUSELET_LAMBDA {
      const auto [factor, term, scale] = finish.gate;
      return x *
             clamp(V::fma(x, splat(factor), splat(term)), splat(finish.min), splat(finish.max)) *
             scale;
    });
  } else {
    if (finish.min > -__builtin_inff())
      each([min = splat(finish.min)](F32 x, int) FUSELET_LAMBDA { return V::max(min, x); });
    if (finish.max < __builtin_inff())
      each([max = splat(finish.max)](F32 x, int) FUSELET_LAMBDA { return V::min(max, x); });
  }
  for_tile<height, width>(output + row * stride + channel * 4, stride, rows,
                          [&](int r, int v, Byte* to) FUSELET_LAMBDA {
                            store_words(to, sums[r][v],
                                        v + 1 < width ? lanes : channels - v * lanes);
                          });
}

/// Scales, rounds and stores a tile of integer sums.
template <int height, int width>
FUSELET_INLINE void finish_tile(I32 (&sums)[height][width], const Finish& finish,
                                const Narrowing& narrowing, Index row, Index rows, Index channel,
                                Index channels, Byte* output, Index stride) {
  // Otherwise GCC carries each sum through the loop before this once for every type that it is seen
  // as here, and spills.
  FUSELET_UNROLL
  for (int r = 0; r < height; ++r) {
    FUSELET_UNROLL
    for (I32& sum : sums[r]) V::keep_in_register(sum);
  }
  output += row * stride;
  const bool scales = finish.factors != nullptr;
  F32 factors[width] = {};
  FUSELET_UNROLL
  for (int v = 0; v < width; ++v) {
    if (scales) factors[v] = load<F32>(finish.factors + channel + v * lanes);
  }
  if (__builtin_expect(!finish.to_bytes, 0)) {
    return for_tile<height, width>(
        output + channel * 4, stride, rows, [&](int r, int v, Byte* to) FUSELET_LAMBDA {
          store_words(to, scales ? to_float(sums[r][v]) * factors[v] : bits<F32>(sums[r][v]),
                      v + 1 < width ? lanes : channels - v * lanes);
        });
  }
  // Four vectors narrow to one, which then holds one, two or four rows.
  constexpr int padded = width == 3 ? 4 : width;
  constexpr int group = 4 / padded;
  output = opaque(output + channel);
  repeat<(height + group - 1) / group>([&](auto which) FUSELET_LAMBDA {
    constexpr int top = which * group;
    const auto rounded = [&](int i) FUSELET_LAMBDA {
      const int r = top + i / padded;
      const int v = i % padded;
      return r < height && v < width ? V::round_to_int(to_float(sums[r][v]) * factors[v]) : I32{};
    };
    const U8 bytes = V::narrow(rounded(0), rounded(1), rounded(2), rounded(3), narrowing);
    repeat<group>([&](auto r) FUSELET_LAMBDA {
      if (top + r >= height || top + r >= rows) return;
      store_bytes<r * padded * lanes, padded * lanes>(output, bytes, channels);
      output = opaque(output + stride);
    });
  });
}

FUSELET_INLINE const Byte* row_of(const Gemm& gemm, Index row) {
  return gemm.input + (gemm.row_offsets != nullptr ? gemm.row_offsets[row] : row * gemm.row_stride);
}

/// To the first `rows` rows of a tile of integers.
template <class Sums, int height, int width>
FUSELET_INLINE void add_row_terms(Sums (&sums)[height][width], const Gemm& gemm, Index row,
                                  Index rows) {
  if constexpr (requires { sums[0][0] << 1; }) {
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      if (gemm.row_terms == nullptr || r >= rows) break;
      FUSELET_UNROLL
      for (Sums& sum : sums[r]) sum = bits<I32>(bits<U32>(sum) + gemm.row_terms[row + r]);
    }
  }
}

template <class Sums, int height, int width>
FUSELET_INLINE void finish_gemm_part(Sums (&sums)[height][width], const Gemm& gemm, Index row,
                                     Index rows, Index channel, Index channels) {
  if constexpr (requires { sums[0][0] << 1; }) {
    finish_tile(sums, gemm.finish, Narrowing(gemm.finish.bytes), row, rows, channel, channels,
                gemm.output, gemm.output_stride);
  } else {
    finish_tile(sums, gemm.finish, row, rows, channel, channels, gemm.output, gemm.output_stride);
  }
}

/// No more than four vectors narrow together.
template <class Sums, int height, int width>
FUSELET_INLINE void finish_gemm_tile(Sums (&sums)[height][width], const Gemm& gemm, Index row,
                                     Index rows) {
  if constexpr (width > 4) {
    Sums left[height][4];
    Sums right[height][width - 4];
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) (v < 4 ? left[r][v % 4] : right[r][v % 4]) = sums[r][v];
    }
    finish_gemm_part(left, gemm, row, rows, 0, 4 * lanes);
    finish_gemm_part(right, gemm, row, rows, 4 * lanes, gemm.channels - 4 * lanes);
  } else {
    finish_gemm_part(sums, gemm, row, rows, 0, gemm.channels);
  }
}

}  // namespace fuselet::kernels::FUSELET_TIER
