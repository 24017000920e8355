// What the float and the integer forms of Winograd's F(m x m, 3 x 3) share.
#pragma once

#include "kernels/product.h"

namespace fuselet::kernels::FUSELET_TIER {

// F(2, 3), at the points 0, 1, -1 and infinity.

template <class T>
FUSELET_INLINE void input_of_two(const T (&d)[4], T (&t)[4]) {
  t[0] = d[0] - d[2];
  t[1] = d[1] + d[2];
  t[2] = d[2] - d[1];
  t[3] = d[3] - d[1];
}

template <class T>
FUSELET_INLINE void output_of_two(const T (&m)[4], T (&y)[2]) {
  y[0] = m[0] + m[1] + m[2];
  y[1] = m[1] - m[2] + m[3];
}

/// `read(row, column)` gives a square of `from` vectors a side, and `write(row, values)` takes one
/// row of the result.
template <class T, int from, int to, auto transform, class Read, class Write>
FUSELET_INLINE void transform_square(const Read& read, const Write& write) {
  T halfway[to][from];
  FUSELET_UNROLL
  for (int column = 0; column < from; ++column) {
    T before[from];
    T after[to];
    FUSELET_UNROLL
    for (int row = 0; row < from; ++row) before[row] = read(row, column);
    transform(before, after);
    FUSELET_UNROLL
    for (int row = 0; row < to; ++row) halfway[row][column] = after[row];
  }
  FUSELET_UNROLL
  for (int row = 0; row < to; ++row) {
    T after[to];
    transform(halfway[row], after);
    write(row, after);
  }
}

template <class T, int points>
FUSELET_INLINE void store_points(Byte*& to, Index stride, const T (&values)[points]) {
  FUSELET_UNROLL
  for (const T value : values) {
    store(to, value);
    to = opaque(to + stride);
  }
}

/// The `weights` kernel, for vectors of type `T`.
template <class T, int points, auto transform>
void transform_weights(const Rows& block) {
  for (Index at = 0; at < block.count * 4; at += vector_bytes) {
    Byte* to = block.to + at;
    transform_square<T, 3, points, transform>(
        [&](int row, int column) FUSELET_LAMBDA {
          return load<T>(block.from + (row * 3 + column) * block.from_stride + at);
        },
        [&](int, const auto& values) FUSELET_LAMBDA { store_points(to, block.to_stride, values); });
  }
}

}  // namespace fuselet::kernels::FUSELET_TIER
