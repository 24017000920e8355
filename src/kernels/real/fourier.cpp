#include "kernels/families.h"
#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

template <class Real>
struct Point {
  Vector<Real> re;
  Vector<Real> im;

  FUSELET_INLINE static Point at(const Byte* from) {
    return {load<Vector<Real>>(from), load<Vector<Real>>(from + vector_bytes)};
  }

  /// a * factor + c.
  FUSELET_INLINE static Vector<Real> fma(Vector<Real> a, Real factor, Vector<Real> c) {
    if constexpr (sizeof(Real) == 4) {
      return V::fma(a, splat(factor), c);
    } else {
      return a * factor + c;
    }
  }

  FUSELET_INLINE Point operator+(Point b) const { return {re + b.re, im + b.im}; }
  FUSELET_INLINE Point operator-(Point b) const { return {re - b.re, im - b.im}; }
  FUSELET_INLINE Point operator*(Complex<Real> b) const {
    return {fma(re, b.re, -(im * b.im)), fma(re, b.im, im * b.re)};
  }
};

constexpr Index point_bytes = 2 * vector_bytes;

FUSELET_INLINE Point<float> times(Point<float> a, Point<float> b) {
  return {V::fma(a.re, b.re, -(a.im * b.im)), V::fma(a.re, b.im, a.im * b.re)};
}

/// sum + a * factor.
template <class Real>
FUSELET_INLINE Point<Real> plus(Point<Real> sum, Point<Real> a, Real factor) {
  return {Point<Real>::fma(a.re, factor, sum.re), Point<Real>::fma(a.im, factor, sum.im)};
}

template <class Real>
FUSELET_INLINE Point<Real> times_minus_i(Point<Real> a) {
  return {a.im, -a.re};
}

template <class Real>
FUSELET_INLINE void store_point(Byte* to, Point<Real> point) {
  store(to, point.re);
  store(to + vector_bytes, point.im);
}

/// Transforms `x` in place. Its roots lie `step` apart.
template <class Real, int step = 1, int radix>
FUSELET_INLINE void butterfly(Point<Real> (&x)[radix], const Complex<Real>* roots) {
  constexpr int half = radix / 2;
  if constexpr (radix % 2 == 0) {
    Point<Real> sums[half];
    Point<Real> differences[half];
    FUSELET_UNROLL
    for (int j = 0; j < half; ++j) {
      sums[j] = x[j] + x[j + half];
      differences[j] = x[j] - x[j + half];
      if (j > 0) {
        differences[j] =
            4 * j == radix ? times_minus_i(differences[j]) : differences[j] * roots[j * step];
      }
    }
    butterfly<Real, 2 * step>(sums, roots);
    butterfly<Real, 2 * step>(differences, roots);
    FUSELET_UNROLL
    for (int k = 0; k < half; ++k) {
      x[2 * k] = sums[k];
      x[2 * k + 1] = differences[k];
    }
  } else if constexpr (radix > 1) {
    // Points j and radix - j meet conjugate roots, and so do those two bins.
    Point<Real> sums[half];
    Point<Real> differences[half];
    const Point<Real> first = x[0];
    FUSELET_UNROLL
    for (int j = 0; j < half; ++j) {
      sums[j] = x[j + 1] + x[radix - 1 - j];
      differences[j] = x[j + 1] - x[radix - 1 - j];
      x[0] = x[0] + sums[j];
    }
    FUSELET_UNROLL
    for (int k = 1; k <= half; ++k) {
      Point<Real> even = first;
      Point<Real> odd{};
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

template <class Real, int radix>
void pass(const FourierPass<Real>& args) {
  const FourierPass<Real> pass = args;
  const Index run_bytes = pass.run * point_bytes;
  for (Index group = 0; group < pass.groups; ++group) {
    const Complex<Real>* twiddles = pass.factors + radix + group * (radix - 1);
    for (Index at = 0; at < run_bytes; at += point_bytes) {
      Point<Real> x[radix];
      FUSELET_UNROLL
      for (int j = 0; j < radix; ++j)
        x[j] = Point<Real>::at(pass.from + (group + j * pass.groups) * run_bytes + at);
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

template <class Real>
void mix_points(const Byte* from, const Mixture<Real>* mixtures, Index count, Byte* to) {
  for (Index k = 0; k < count; ++k) {
    const Mixture<Real>& mixture = mixtures[k];
    const Point<Real> other = Point<Real>::at(from + mixture.j * point_bytes);
    store_point(to + k * point_bytes, Point<Real>::at(from + mixture.i * point_bytes) * mixture.a +
                                          Point<Real>{other.re, -other.im} * mixture.b);
  }
}

void split_points(const Rows& args, bool is_real) {
  const Rows block = args;
  for (Index row = 0; row < block.rows; ++row) {
    const Byte* from = block.from + row * block.from_stride;
    const F32 low = load_words(from, is_real ? block.count : 2 * block.count);
    Point<float> point{low, F32{}};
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
    const Point<float> point = Point<float>::at(block.from + row * block.from_stride);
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

/// The number that a lane holds. With this order, no shuffle crosses from one 16 bytes to another.
constexpr int dealt(int lane) { return lane / 4 * 2 + lane % 2 + lane % 4 / 2 * lanes / 2; }

template <int part>
constexpr int separating(int lane) {
  return 2 * dealt(lane) + part;
}

void deal_signal(const DealtSignal& args) {
  const DealtSignal signal = args;
  const Index real = signal.is_swapped ? vector_bytes : 0;
  for (Index at = 0; at < signal.points * point_bytes; at += point_bytes) {
    const auto [low, high] = Point<float>::at(signal.from + at);
    store(signal.to + at + real, shuffle<lanes, separating<0>>(low, high));
    store(signal.to + at + (vector_bytes - real), shuffle<lanes, separating<1>>(low, high));
  }
}

/// Four floats from each of the points that the lanes `lane`, `lane + 4` and so on stand for.
template <int lane, int count = lanes / 4>
FUSELET_INLINE auto load_fours(const Byte* from) {
  if constexpr (count == 1) {
    return load<Vector<float, 16>>(from + dealt(lane) * point_bytes);
  } else {
    return shuffle<count * 4, [](int i) { return i; }>(
        load_fours<lane, count / 2>(from), load_fours<lane + 2 * count, count / 2>(from));
  }
}

template <int half>
FUSELET_INLINE F32 interleaved(F32 a, F32 b) {
  return shuffle<lanes, interleaving<4, half, lanes>>(a, b);
}

void join_lanes(const DealtSignal& args) {
  const DealtSignal signal = args;
  const Byte* twiddle = signal.twiddles;
  for (Index next = 0; next < signal.points; next += lanes) {
    const Index first = lesser(next, signal.points - lanes);
    Point<float> x[lanes];
    repeat<lanes / 2>([&](auto i) FUSELET_LAMBDA {
      constexpr int four = i / 2 * 4;
      const Byte* from = signal.from + first * point_bytes + i % 2 * vector_bytes + four * 4;
      const F32 rows[] = {load_fours<0>(from), load_fours<1>(from), load_fours<2>(from),
                          load_fours<3>(from)};
      const F32 mixed[] = {interleaved<0>(rows[0], rows[2]), interleaved<1>(rows[0], rows[2]),
                           interleaved<0>(rows[1], rows[3]), interleaved<1>(rows[1], rows[3])};
      repeat<4>([&](auto j) FUSELET_LAMBDA {
        Point<float>& point = x[dealt(four + j)];
        (i % 2 == 0 ? point.re : point.im) = interleaved<j % 2>(mixed[j / 2], mixed[j / 2 + 2]);
      });
    });
    FUSELET_UNROLL
    for (int j = 1; j < lanes; ++j, twiddle += point_bytes)
      x[j] = times(x[j], Point<float>::at(twiddle));
    butterfly<float>(x, signal.roots);
    Byte* to = signal.to + first * 8;
    FUSELET_UNROLL
    for (Point<float> bins : x) {
      if (signal.is_swapped) bins = {bins.im * signal.scale, bins.re * signal.scale};
      store_point<float>(to, {interleaved<0>(bins.re, bins.im), interleaved<1>(bins.re, bins.im)});
      to += signal.points * 8;
    }
  }
}

void multiply_points(Byte* points, const Byte* factors, Index count) {
  for (Index at = 0; at < count * point_bytes; at += point_bytes) {
    store_point(points + at, times(Point<float>::at(points + at), Point<float>::at(factors + at)));
  }
}

template <int... radices, class Real>
void add_passes(FourierKernels<Real>& table) {
  ((table.pass[radices] = pass<Real, radices>), ...);
  table.mix_points = mix_points<Real>;
}

}  // namespace

void add_fourier(Kernels& table) {
  add_passes<2, 3, 4, 5, 7, 8, 11, largest_radix>(table.fourier_floats);
  add_passes<2, 3, 4, 5, 7, 8, 11, largest_radix>(table.fourier_doubles);
  table.split_points = split_points;
  table.join_points = join_points;
  table.deal_signal = deal_signal;
  table.join_lanes = join_lanes;
  table.multiply_points = multiply_points;
}

}  // namespace fuselet::kernels::FUSELET_TIER
