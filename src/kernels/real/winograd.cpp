// The transforms of Winograd's F(m x m, 3 x 3), each applied along columns and then along rows,
// and those of F(4, 3) along rows alone.
#include "kernels/winograd.h"
#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

struct TwoOutputs {
  static constexpr int outputs = 2;
  static constexpr int points = 4;

  static constexpr auto input = input_of_two<F32>;
  static constexpr auto output = output_of_two<F32>;

  FUSELET_INLINE static void weights(const F32 (&g)[3], F32 (&t)[points]) {
    t[0] = g[0];
    t[1] = (g[0] + g[2] + g[1]) * 0.5F;
    t[2] = (g[0] + g[2] - g[1]) * 0.5F;
    t[3] = g[2];
  }
};

/// At 0, +-a, +-b and infinity. With a * b = 1, the factors stay near 1 and so errors stay small.
struct FourOutputs {
  static constexpr int outputs = 4;
  static constexpr int points = 6;
  static constexpr float a = 0.707106781F;
  static constexpr float b = 1.414213562F;

  FUSELET_INLINE static F32 plus(F32 x, float factor, F32 y) { return V::fma(splat(factor), y, x); }

  FUSELET_INLINE static void input(const F32 (&d)[points], F32 (&t)[points]) {
    const F32 even_a = plus(d[4], -2, d[2]);
    const F32 odd_a = plus(d[3], -2, d[1]);
    const F32 even_b = plus(d[4], -0.5F, d[2]);
    const F32 odd_b = plus(d[3], -0.5F, d[1]);
    t[0] = plus(d[0] + d[4], -2.5F, d[2]);
    t[1] = plus(even_a, a, odd_a);
    t[2] = plus(even_a, -a, odd_a);
    t[3] = plus(even_b, b, odd_b);
    t[4] = plus(even_b, -b, odd_b);
    t[5] = plus(d[1] + d[5], -2.5F, d[3]);
  }
  FUSELET_INLINE static void weights(const F32 (&g)[3], F32 (&t)[points]) {
    const F32 even_a = plus(g[0], 0.5F, g[2]);
    const F32 even_b = plus(g[0], 2, g[2]);
    t[0] = g[0];
    t[1] = plus(even_a, a, g[1]) * (-2.0F / 3);
    t[2] = plus(even_a, -a, g[1]) * (-2.0F / 3);
    t[3] = plus(even_b, b, g[1]) * (1.0F / 6);
    t[4] = plus(even_b, -b, g[1]) * (1.0F / 6);
    t[5] = g[2];
  }
  FUSELET_INLINE static void output(const F32 (&m)[points], F32 (&y)[outputs]) {
    const F32 even_a = m[1] + m[2];
    const F32 odd_a = (m[1] - m[2]) * a;
    const F32 even_b = m[3] + m[4];
    const F32 odd_b = (m[3] - m[4]) * b;
    y[0] = m[0] + even_a + even_b;
    y[1] = odd_a + odd_b;
    y[2] = plus(even_a * 0.5F, 2, even_b);
    y[3] = plus(plus(m[5], 0.5F, odd_a), 2, odd_b);
  }
};

/// The bits of each pixel's largest magnitude, lane by lane. As integers, they keep the order of
/// the floats, and put NaN above infinity.
template <int points>
FUSELET_INLINE void find_magnitudes(const WinogradInput& tile, I32 (&largest)[points][points]) {
  constexpr unsigned all = (1U << points) - 1;
  for (int row = 0; row < points; ++row) {
    I32 found[points] = {};
    const Byte* pixels = tile.corner + row * tile.row_stride;
    const auto take = [&](Index channel, const auto& read) FUSELET_LAMBDA {
      FUSELET_UNROLL
      for (int column = 0; column < points; ++column) {
        const F32 x = read(column, pixels + column * tile.pixel_stride + channel * 4);
        found[column] = greater(found[column], bits<I32>(x) & 0x7fffffff);
      }
    };
    const unsigned inside = (tile.rows_inside >> row & 1) != 0 ? tile.columns_inside : 0;
    Index channel = 0;
    for (; inside == all && channel + lanes <= tile.channels; channel += lanes)
      take(channel, [](int, const Byte* from) FUSELET_LAMBDA { return load<F32>(from); });
    for (; inside != 0 && channel < tile.channels; channel += lanes) {
      take(channel, [&](int column, const Byte* from) FUSELET_LAMBDA {
        return (inside >> column & 1) != 0 ? load_words(from, tile.channels - channel) : F32{};
      });
    }
    FUSELET_UNROLL
    for (int column = 0; column < points; ++column) largest[row][column] = found[column];
  }
}

// A tile may be 2^5 times as large as one of its windows. Below 2^100, no transform overflows.
constexpr std::int32_t widest_spread = 5 << 23;
constexpr std::int32_t largest_safe = (127 + 100) << 23;

FUSELET_INLINE std::int32_t over_lanes(I32 x) {
  return fold_lanes(x, [](I32 a, I32 b) FUSELET_LAMBDA { return greater(a, b); });
}

template <class Form>
bool is_safe(const WinogradInput& tile, Index rows, Index columns) {
  I32 pixels[Form::points][Form::points];
  find_magnitudes(tile, pixels);

  // Each window holds one of the four pixels in the middle, which nearly always settles it.
  constexpr int middle = Form::points / 2;
  I32 all{};
  for (const auto& row : pixels) {
    for (const I32 pixel : row) all = greater(all, pixel);
  }
  const std::int32_t largest = over_lanes(all);
  if (largest >= largest_safe) return false;
  const auto is_large = [&](I32 x) { return over_lanes(x) >= largest - widest_spread; };
  if (is_large(pixels[middle - 1][middle - 1]) && is_large(pixels[middle - 1][middle]) &&
      is_large(pixels[middle][middle - 1]) && is_large(pixels[middle][middle])) {
    return true;
  }
  for (Index row = 0; row < lesser<Index>(rows, Form::outputs); ++row) {
    for (Index column = 0; column < lesser<Index>(columns, Form::outputs); ++column) {
      I32 window{};
      for (int tap = 0; tap < 9; ++tap)
        window = greater(window, pixels[row + tap / 3][column + tap % 3]);
      if (!is_large(window)) return false;
    }
  }
  return true;
}

template <class Form>
void transform_input(const WinogradInput& args) {
  const WinogradInput tile = args;
  constexpr unsigned all = (1U << Form::points) - 1;
  const auto run = [&](Index channel, const auto& read) FUSELET_LAMBDA {
    Byte* to = tile.output + channel * 4;
    transform_square<F32, Form::points, Form::points, Form::input>(
        [&](int row, int column) FUSELET_LAMBDA {
          return read(
              row, column,
              tile.corner + channel * 4 + row * tile.row_stride + column * tile.pixel_stride);
        },
        [&](int, const auto& values)
            FUSELET_LAMBDA { store_points(to, tile.point_stride, values); });
  };
  Index channel = 0;
  for (; tile.rows_inside == all && tile.columns_inside == all && channel + lanes <= tile.channels;
       channel += lanes) {
    run(channel, [](int, int, const Byte* from) FUSELET_LAMBDA { return load<F32>(from); });
  }
  for (; channel < tile.channels; channel += lanes) {
    run(channel, [&](int row, int column, const Byte* from) FUSELET_LAMBDA {
      const bool inside = (tile.rows_inside >> row & tile.columns_inside >> column & 1) != 0;
      return inside ? load_words(from, tile.channels - channel) : F32{};
    });
  }
}

template <class Form>
void transform_output(const WinogradOutput& args) {
  const WinogradOutput tile = args;
  for_vectors(tile.channels, [&](Index channel, Index count) FUSELET_LAMBDA {
    const F32 bias = load<F32>(static_cast<const float*>(tile.finish.bias) + channel);
    transform_square<F32, Form::points, Form::outputs, Form::output>(
        [&](int row, int column) FUSELET_LAMBDA {
          return load<F32>(tile.input + channel * 4 +
                           (row * Form::points + column) * tile.point_stride);
        },
        [&](int row, const auto& values) FUSELET_LAMBDA {
          if (row >= tile.rows) return;
          F32 sums[Form::outputs][1];
          FUSELET_UNROLL
          for (int column = 0; column < Form::outputs; ++column)
            sums[column][0] = values[column] + bias;
          finish_tile(sums, tile.finish, row * tile.image_width, tile.columns, channel, count,
                      tile.output, tile.output_stride);
        });
  });
}

bool transform_row_input(const RowTile& args) {
  const RowTile tile = args;
  const Index threes = (tile.taps + 2) / 3;
  I32 largest[longest_row_window + 3];
  for (Index i = 0; i < 3 * threes + 3; ++i) largest[i] = I32{};
  Byte* to = tile.output;
  for (Index row = 0; row < tile.row_count; ++row) {
    for (Index first = 0; first < tile.taps; first += 3) {
      const std::uint64_t inside = tile.rows[row] != nullptr ? tile.inside >> first & 63 : 0;
      I32 found[6] = {};
      const auto transform = [&](const auto& read) FUSELET_LAMBDA {
        F32 pixels[6];
        F32 points[6];
        repeat<6>([&](auto i) FUSELET_LAMBDA {
          pixels[i] = read(i, (first + i) * tile.pixel_stride);
          found[i] = greater(found[i], bits<I32>(pixels[i]) & 0x7fffffff);
        });
        FourOutputs::input(pixels, points);
        Byte* point = to;
        store_points(point, tile.point_stride, points);
        to += vector_bytes;
      };
      Index channel = 0;
      for (; inside == 63 && channel + lanes <= tile.channels; channel += lanes)
        transform([&](int, Index at)
                      FUSELET_LAMBDA { return load<F32>(tile.rows[row] + at + channel * 4); });
      for (; channel < tile.channels; channel += lanes) {
        transform([&](int i, Index at) FUSELET_LAMBDA {
          return (inside >> i & 1) != 0
                     ? load_words(tile.rows[row] + at + channel * 4, tile.channels - channel)
                     : F32{};
        });
      }
      repeat<6>([&](auto i)
                    FUSELET_LAMBDA { largest[first + i] = greater(largest[first + i], found[i]); });
    }
  }
  const auto largest_among = [&](Index first, Index last) FUSELET_LAMBDA {
    I32 all{};
    for (Index i = first; i < last; ++i) all = greater(all, largest[i]);
    return over_lanes(all);
  };
  const std::int32_t of_tile = largest_among(0, 3 * threes + 3);
  if (of_tile >= largest_safe) return false;
  // All four windows hold these pixels, which nearly always settles it.
  if (largest_among(3, tile.taps) >= of_tile - widest_spread) return true;
  for (Index output = 0; output < tile.outputs; ++output) {
    if (largest_among(output, output + tile.taps) < of_tile - widest_spread) return false;
  }
  return true;
}

void transform_row_weights(const Rows& block) {
  for (Index at = 0; at < block.count * 4; at += vector_bytes) {
    const Byte* from = block.from + at;
    const F32 taps[3] = {load<F32>(from), load<F32>(from + block.from_stride),
                         load<F32>(from + 2 * block.from_stride)};
    F32 points[6];
    FourOutputs::weights(taps, points);
    Byte* to = block.to + at;
    store_points(to, block.to_stride, points);
  }
}

void transform_row_output(const WinogradOutput& args) {
  const WinogradOutput tile = args;
  for_vectors(tile.channels, [&](Index channel, Index count) FUSELET_LAMBDA {
    F32 points[6];
    F32 values[4];
    F32 sums[4][1];
    repeat<6>([&](auto i) FUSELET_LAMBDA {
      points[i] = load<F32>(tile.input + channel * 4 + i * tile.point_stride);
    });
    FourOutputs::output(points, values);
    const F32 bias = load<F32>(static_cast<const float*>(tile.finish.bias) + channel);
    repeat<4>([&](auto i) FUSELET_LAMBDA { sums[i][0] = values[i] + bias; });
    finish_tile(sums, tile.finish, 0, tile.columns, channel, count, tile.output,
                tile.output_stride);
  });
}

template <class Form>
WinogradKernels kernels_of() {
  return {Form::outputs, is_safe<Form>, transform_input<Form>,
          transform_weights<F32, Form::points, Form::weights>, transform_output<Form>};
}

}  // namespace

void add_winograd(Kernels& table) {
  table.winograd[0] = kernels_of<TwoOutputs>();
  table.winograd[1] = kernels_of<FourOutputs>();
  table.row_winograd = {transform_row_input, transform_row_weights, transform_row_output};
}

}  // namespace fuselet::kernels::FUSELET_TIER
