#include "kernels/families.h"
#include "kernels/product.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// Adds one input row to a tile. Each column is loaded once, for all the outputs that it reaches.
/// Bit i of `inside` says whether column i of the tile lies in the image.
template <int size, int stride, int pixels, int width>
FUSELET_INLINE void add_row(F32 (&sums)[pixels][width], const Byte* input, Index pixel_stride,
                            const Byte* weights, Index tap_stride, std::uint32_t inside,
                            Index count) {
  F32 taps[size][width];
  FUSELET_UNROLL
  for (int tap = 0; tap < size; ++tap) {
    FUSELET_UNROLL
    for (int v = 0; v < width; ++v)
      taps[tap][v] = load<F32>(weights + tap * tap_stride + v * vector_bytes);
  }
  FUSELET_UNROLL
  for (int column = 0; column < (pixels - 1) * stride + size; ++column) {
    if (__builtin_expect((inside >> column & 1) != 0, 1)) {
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) {
        F32 loaded = load_words(input + v * vector_bytes, count);
        V::keep_in_register(loaded);
        FUSELET_UNROLL
        for (int tap = 0; tap < size; ++tap) {
          const int start = column - tap;
          if (start < 0 || start % stride != 0 || start / stride >= pixels) continue;
          sums[start / stride][v] = V::fma(loaded, taps[tap][v], sums[start / stride][v]);
        }
      }
    }
    input = opaque(input + pixel_stride);
  }
}

/// Calls `add(sums, input, weights, count)` for each row of one tile, with up to `most` vectors of
/// channels.
template <int pixels, int most, class AddRow>
FUSELET_INLINE void for_channels(const Depthwise& row, Index first, const AddRow& add) {
  const Byte* corner = row.input + (row.first_column + first * row.stride) * row.pixel_stride;
  for_vector_groups<most>(
      row.channels, [&](Index channel, Index count, auto vectors) FUSELET_LAMBDA {
        constexpr int width = vectors;
        F32 sums[pixels][width];
        FUSELET_UNROLL
        for (auto& pixel : sums) {
          FUSELET_UNROLL
          for (int v = 0; v < width; ++v)
            pixel[v] = load<F32>(static_cast<const float*>(row.finish.bias) + channel + v * lanes);
        }
        const Byte* input = corner + channel * 4;
        const Byte* weights = row.weights + channel * 4;
        for (Index left = row.rows; left > 0; --left) {
          add(sums, input, weights, count);
          input += row.row_stride;
          weights += row.size * row.tap_stride;
        }
        for (Index i = 0; i < row.upcoming_rows && channel * 4 % line_bytes == 0; ++i) {
          const Byte* ahead = corner + row.upcoming + i * row.row_stride + channel * 4;
          for (Index left = pixels * row.stride; left > 0; --left, ahead += row.pixel_stride)
            __builtin_prefetch(ahead, 0, 2);
        }
        finish_tile(sums, row.finish, first, row.pixels - first, channel, count, row.output,
                    row.output_stride);
      });
}

/// A `size` of 0 stands for any, which is taken in chunks of three taps.
template <int size, int stride, int pixels>
[[gnu::noinline]] void sliding_tile(const Depthwise& row, Index first) {
  const auto inside_from = [&](Index tap) {
    const auto below = [&](Index end) {
      const Index columns = end - (row.first_column + first * stride + tap);
      return (1U << lesser<Index>(greater<Index>(columns, 0), 31)) - 1;
    };
    return below(row.input_width) & ~below(0);
  };
  const std::uint32_t inside = inside_from(0);
  const Index pixel_stride = row.pixel_stride;
  const Index tap_stride = row.tap_stride;
  constexpr int most = size <= 5 ? depthwise_vectors : 1;
  // Without the tests of bounds, the loads can go ahead of the products on an in-order core.
  if constexpr (depthwise_vectors > 1 && size > 0) {
    constexpr std::uint32_t all = (1U << ((pixels - 1) * stride + size)) - 1;
    if ((inside & all) == all) {
      return for_channels<pixels, most>(
          row, first,
          [&](auto& sums, const Byte* input, const Byte* weights, Index count) FUSELET_LAMBDA {
            add_row<size, stride>(sums, input, pixel_stride, weights, tap_stride, all, count);
          });
    }
  }
  for_channels<pixels, most>(
      row, first,
      [&](auto& sums, const Byte* input, const Byte* weights, Index count) FUSELET_LAMBDA {
        if constexpr (size > 0) {
          add_row<size, stride>(sums, input, pixel_stride, weights, tap_stride, inside, count);
        } else {
          for (Index tap = 0; tap < row.size; tap += 3) {
            repeat<3>([&](auto last) FUSELET_LAMBDA {
              if (lesser<Index>(row.size - tap, 3) != last + 1) return;
              add_row<last + 1, stride>(sums, input + tap * pixel_stride, pixel_stride,
                                        weights + tap * tap_stride, tap_stride, inside_from(tap),
                                        count);
            });
          }
        }
      });
}

/// Tiles of 8, 7 and 4 pixels cover the usual widths without waste.
template <int size, int stride>
void sliding_row(const Depthwise& row) {
  for (Index first = 0; first < row.pixels;) {
    const Index left = row.pixels - first;
    if (left <= 4 || (left > 8 && left <= 12)) {
      sliding_tile<size, stride, 4>(row, first);
      first += 4;
    } else if (left < 8 || (left % 7 == 0 && left % 8 != 0)) {
      sliding_tile<size, stride, 7>(row, first);
      first += 7;
    } else {
      sliding_tile<size, stride, 8>(row, first);
      first += 8;
    }
  }
}

/// Any size, stride and dilation, with a load for each product.
void general_row(const Depthwise& row) {
  constexpr int pixels = 8;
  for (Index first = 0; first < row.pixels; first += pixels) {
    const Index column = row.first_column + first * row.stride;
    for_channels<pixels, 1>(
        row, first,
        [&](auto& sums, const Byte* input, const Byte* weights, Index count) FUSELET_LAMBDA {
          for (Index tap = 0; tap < row.size; ++tap) {
            const F32 weight = load<F32>(weights + tap * row.tap_stride);
            FUSELET_UNROLL
            for (int pixel = 0; pixel < pixels; ++pixel) {
              const Index at = pixel * row.stride + tap * row.dilation;
              if (column + at < 0 || column + at >= row.input_width) continue;
              sums[pixel][0] =
                  V::fma(load_words(input + at * row.pixel_stride, count), weight, sums[pixel][0]);
            }
          }
        });
  }
}

void undilated_row(const Depthwise& row) {
  if (row.size == 3) return row.stride == 1 ? sliding_row<3, 1>(row) : sliding_row<3, 2>(row);
  if (row.size == 5) return row.stride == 1 ? sliding_row<5, 1>(row) : sliding_row<5, 2>(row);
  if (row.size == 7 && row.stride == 1) return sliding_row<7, 1>(row);
  for (Index first = 0; first < row.pixels; first += 8)
    row.stride == 1 ? sliding_tile<0, 1, 8>(row, first) : sliding_tile<0, 2, 8>(row, first);
}

/// Outputs that lie a dilation apart read every such column, and so form a row without dilation.
void dilated_row(const Depthwise& row) {
  const Index step = row.dilation;
  for (Index phase = 0; phase < step; ++phase) {
    const Index column = row.first_column + phase;
    const Index leftmost = (column % step + step) % step;
    Depthwise part = row;
    part.input += leftmost * row.pixel_stride;
    part.pixel_stride *= step;
    part.input_width = (row.input_width - leftmost + step - 1) / step;
    part.first_column = (column - leftmost) / step;
    part.pixels = (row.pixels - phase + step - 1) / step;
    part.output += phase * row.output_stride;
    part.output_stride *= step;
    if (row.finish.residual != nullptr) part.finish.residual += phase * row.finish.residual_stride;
    part.finish.residual_stride *= step;
    undilated_row(part);
  }
}

template <int bits>
constexpr int flipped(int lane) {
  return lane ^ bits;
}

/// Each input multiplies its weight for every output of its group, and stays in its own lane. The
/// sums move to their outputs' lanes only at the end. No weight is ever 0 for another group's
/// input, so a NaN stays within its group.
template <int group>
void grouped_row(const Depthwise& row) {
  constexpr int pixels = greater((registers >= 32 ? 24 : 12) / group, 1);
  for (Index first = 0; first < row.pixels; first += pixels) {
    const Index column = row.first_column + first * row.stride;
    const Index step = row.stride * row.pixel_stride;
    const bool is_inside =
        column >= 0 &&
        column + (pixels - 1) * row.stride + (row.size - 1) * row.dilation < row.input_width;
    for_vectors(row.channels, [&](Index channel, Index count) FUSELET_LAMBDA {
      F32 sums[pixels][group] = {};
      const Byte* weights = row.weights + channel * 4;
      for (Index y = 0; y < row.rows; ++y) {
        for (Index tap = 0; tap < row.size; ++tap, weights += row.tap_stride) {
          const Index at = column + tap * row.dilation;
          const Byte* input = row.input + y * row.row_stride + at * row.pixel_stride + channel * 4;
          repeat<pixels>([&](auto pixel) FUSELET_LAMBDA {
            if (!is_inside &&
                (at + pixel * row.stride < 0 || at + pixel * row.stride >= row.input_width))
              return;
            const F32 x = load_words(input + pixel * step, count);
            repeat<group>([&](auto k) FUSELET_LAMBDA {
              sums[pixel][k] =
                  V::fma(x, load<F32>(weights + k * (row.tap_stride / group)), sums[pixel][k]);
            });
          });
        }
      }
      F32 results[pixels][1];
      repeat<pixels>([&](auto pixel) FUSELET_LAMBDA {
        results[pixel][0] = load<F32>(static_cast<const float*>(row.finish.bias) + channel);
        repeat<group>([&](auto k) FUSELET_LAMBDA {
          results[pixel][0] += shuffle<lanes, flipped<k>>(sums[pixel][k], sums[pixel][k]);
        });
      });
      finish_tile(results, row.finish, first, row.pixels - first, channel, count, row.output,
                  row.output_stride);
    });
  }
}

void depthwise(const Depthwise& row) {
  if (row.group_channels > 1) {
    return repeat<__builtin_ctz(lanes) - 1>([&](auto power) FUSELET_LAMBDA {
      if (row.group_channels == 2 << power) grouped_row<2 << power>(row);
    });
  }
  if (row.dilation == 1 && row.stride <= 2) return undilated_row(row);
  row.stride == 1 && row.pixels >= 4 * row.dilation ? dilated_row(row) : general_row(row);
}

}  // namespace

void add_float_depthwise(Kernels& table) { table.depthwise = depthwise; }

}  // namespace fuselet::kernels::FUSELET_TIER
