#include "kernels/families.h"
#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

struct Point {
  F32 re;
  F32 im;
};
constexpr Index point_bytes = sizeof(Point);

FUSELET_INLINE Point operator+(Point a, Point b) { return {a.re + b.re, a.im + b.im}; }
FUSELET_INLINE Point operator-(Point a, Point b) { return {a.re - b.re, a.im - b.im}; }
FUSELET_INLINE Point operator*(Point a, Complex b) {
  return {V::fma(a.re, splat(b.re), -(a.im * b.im)), V::fma(a.re, splat(b.im), a.im * b.re)};
}
/// sum + a * factor.
FUSELET_INLINE Point plus(Point sum, Point a, float factor) {
  return {V::fma(a.re, splat(factor), sum.re), V::fma(a.im, splat(factor), sum.im)};
}
FUSELET_INLINE Point times_minus_i(Point a) { return {a.im, -a.re}; }

FUSELET_INLINE Point load_point(const Byte* from) {
  return {load<F32>(from), load<F32>(from + vector_bytes)};
}
FUSELET_INLINE void store_point(Byte* to, Point point) {
  store(to, point.re);
  store(to + vector_bytes, point.im);
}

/// Transforms `x` in place.
template <int radix>
FUSELET_INLINE void butterfly(Point (&x)[radix], const Complex* roots) {
  constexpr int half = radix / 2;
  if constexpr (radix % 2 == 0) {
    Point sums[half];
    Point differences[half];
    FUSELET_UNROLL
    for (int j = 0; j < half; ++j) {
      sums[j] = x[j] + x[j + half];
      differences[j] = x[j] - x[j + half];
      if (j > 0) {
        differences[j] = 4 * j == radix ? times_minus_i(differences[j]) : differences[j] * roots[j];
      }
    }
    // Halves of at most four points need no roots.
    butterfly(sums, nullptr);
    butterfly(differences, nullptr);
    FUSELET_UNROLL
    for (int k = 0; k < half; ++k) {
      x[2 * k] = sums[k];
      x[2 * k + 1] = differences[k];
    }
  } else if constexpr (radix > 1) {
    // Points j and radix - j meet conjugate roots, and so do those two bins.
    Point sums[half];
    Point differences[half];
    const Point first = x[0];
    FUSELET_UNROLL
    for (int j = 0; j < half; ++j) {
      sums[j] = x[j + 1] + x[radix - 1 - j];
      differences[j] = x[j + 1] - x[radix - 1 - j];
      x[0] = x[0] + sums[j];
    }
    FUSELET_UNROLL
    for (int k = 1; k <= half; ++k) {
      Point even = first;
      Point odd{};
      FUSELET_UNROLL
      for (int j = 0; j < half; ++j) {
        even = plus(even, sums[j], roots[(j + 1) * k % radix].re);
        odd = plus(odd, differences[j], roots[(j + 1) * k % radix].im);
      }
      x[k] = even - times_minus_i(odd);
      x[radix - k] = even + times_minus_i(odd);
    }
  }
}

template <int radix>
void pass(const FourierPass& args) {
  const FourierPass pass = args;
  const Index run_bytes = pass.run * point_bytes;
  for (Index group = 0; group < pass.groups; ++group) {
    const Complex* twiddles = pass.factors + radix + group * (radix - 1);
    for (Index at = 0; at < run_bytes; at += point_bytes) {
      Point x[radix];
      FUSELET_UNROLL
      for (int j = 0; j < radix; ++j)
        x[j] = load_point(pass.from + (group + j * pass.groups) * run_bytes + at);
      butterfly(x, pass.factors);
      if (group > 0) {
        FUSELET_UNROLL
        for (int k = 1; k < radix; ++k) x[k] = x[k] * twiddles[k - 1];
      }
      FUSELET_UNROLL
      for (int k = 0; k < radix; ++k)
        store_point(pass.to + (group * radix + k) * run_bytes + at, x[k]);
    }
  }
}

void mix_points(const Byte* from, const Mixture* mixtures, Index count, Byte* to) {
  for (Index k = 0; k < count; ++k) {
    const Mixture& mixture = mixtures[k];
    const Point other = load_point(from + mixture.j * point_bytes);
    store_point(to + k * point_bytes, load_point(from + mixture.i * point_bytes) * mixture.a +
                                          Point{other.re, -other.im} * mixture.b);
  }
}

void split_points(const Rows& args, bool is_real) {
  const Rows block = args;
  for (Index row = 0; row < block.rows; ++row) {
    const Byte* from = block.from + row * block.from_stride;
    const F32 low = load_words(from, is_real ? block.count : 2 * block.count);
    Point point{low, F32{}};
    if (!is_real) {
      const F32 high = load_words(from + vector_bytes, greater<Index>(2 * block.count - lanes, 0));
      point = {shuffle<lanes, [](int i) { return 2 * i; }>(low, high),
               shuffle<lanes, [](int i) { return 2 * i + 1; }>(low, high)};
    }
    store_point(block.to + row * block.to_stride, point);
  }
}

void join_points(const Rows& args) {
  const Rows block = args;
  for (Index row = 0; row < block.rows; ++row) {
    const Point point = load_point(block.from + row * block.from_stride);
    Byte* to = block.to + row * block.to_stride;
    store_words(
        to, shuffle<lanes, [](int i) { return i / 2 + i % 2 * int{lanes}; }>(point.re, point.im),
        2 * block.count);
    store_words(to + vector_bytes,
                shuffle<lanes, [](int i) { return (i + int{lanes}) / 2 + i % 2 * int{lanes}; }>(
                    point.re, point.im),
                greater<Index>(2 * block.count - lanes, 0));
  }
}

void multiply_points(Byte* points, const Byte* factors, Index count) {
  for (Index at = 0; at < count * point_bytes; at += point_bytes) {
    const Point a = load_point(points + at);
    const Point b = load_point(factors + at);
    store_point(points + at, {V::fma(a.re, b.re, -(a.im * b.im)), V::fma(a.re, b.im, a.im * b.re)});
  }
}

template <int... radices>
void add_passes(Kernels& table) {
  ((table.fourier_pass[radices] = pass<radices>), ...);
}

}  // namespace

void add_fourier(Kernels& table) {
  add_passes<2, 3, 4, 5, 7, 8, 11, largest_radix>(table);
  table.mix_points = mix_points;
  table.split_points = split_points;
  table.join_points = join_points;
  table.multiply_points = multiply_points;
}

}  // namespace fuselet::kernels::FUSELET_TIER
