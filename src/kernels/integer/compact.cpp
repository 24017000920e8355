// Products of block-quantised weights with inputs that are rounded to signed bytes, with a scale
// for each group. The rows of a tile are staged together: for each group come its units, each with
// 16 bytes for every row, and then every row's trailer.
#include "kernels/compact_panels.h"
#include "kernels/families.h"
#include "kernels/simd/math.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

constexpr int highest_tile = registers >= 32 && (FUSELET_QUADS || !FUSELET_BY_LANE) ? 8 : 4;

/// The last tile is the lowest power of two that holds its rows.
FUSELET_INLINE Index tile_height(Index rows_left) {
  Index height = highest_tile;
  while (height / 2 >= rows_left) height /= 2;
  return height;
}

using UnitBytes = Vector<std::int8_t, unit_depth>;

/// Rounds a unit of inputs, in the order of the weights: the lowest field of each byte of a word
/// comes first, then the next field of each.
FUSELET_INLINE UnitBytes rounded_unit(const F32* inputs, float factor, UnitBytes order, I32& sum) {
  I32 whole[4] = {};
  FUSELET_UNROLL
  for (int v = 0; v < unit_depth / lanes; ++v) {
    whole[v] = V::round_to_int(inputs[v] * factor);
    sum = wrapping_add(sum, whole[v]);
  }
  const U8 bytes = V::narrow(whole[0], whole[1], whole[2], whole[3],
                             Narrowing({.flip = 0x80, .zero_point = 128}));
  return V::permute(bits<UnitBytes>(part_of<0, 4>(bits<I32>(bytes))), order);
}

void stage_rounded(const Rows& rows, const CompactLayout& given, bool are_whole) {
  const CompactLayout layout = given;
  const int fields = 8 / layout.bits;
  UnitBytes order{};
  for (int i = 0; i < unit_depth; ++i)
    order[i] =
        static_cast<std::int8_t>(i / (4 * fields) * 4 * fields + i % 4 * fields + i / 4 % fields);
  for (Index top = 0; top < rows.rows; top += highest_tile) {
    const Index height = tile_height(rows.rows - top);
    const Index trailers = layout.group_units * height * unit_depth;
    Byte* to = rows.to + top * rows.to_stride;
    for_groups(layout, [&](Index first, Index count) FUSELET_LAMBDA {
      for (Index r = 0; r < height; ++r) {
        const Byte* from =
            rows.from + lesser(top + r, rows.rows - 1) * rows.from_stride + first * 4;
        F32 inputs[2 * unit_depth / lanes];
        // As integers, magnitudes keep their order and NaN is the greatest.
        I32 peaks{};
        FUSELET_UNROLL
        for (Index v = 0; v < 2 * unit_depth / lanes; ++v) {
          inputs[v] = load_words(from + v * vector_bytes, greater<Index>(count - v * lanes, 0));
          peaks = greater(peaks, bits<I32>(abs(inputs[v])));
        }
        const float peak =
            are_whole ? 127 : bits<float>(fold_lanes(peaks, [](I32 a, I32 b) FUSELET_LAMBDA {
              return greater(a, b);
            }));
        const float factor = peak > 1e-36F ? 127 / peak : 0;
        I32 sum{};
        store(to + r * unit_depth, rounded_unit(inputs, factor, order, sum));
        if (layout.group_units == 2) {
          store(to + (height + r) * unit_depth,
                rounded_unit(inputs + unit_depth / lanes, factor, order, sum));
        }
        store(to + trailers + r * group_trailer_bytes, peak / 127);
        store(to + trailers + r * group_trailer_bytes + 4, -static_cast<float>(sum_of_lanes(sum)));
      }
      to += trailers + height * group_trailer_bytes;
    });
  }
}

#if FUSELET_QUADS
using GroupSums = I32;
constexpr int widest_field = 8;
#else
using GroupSums = V::ShortSums;
/// Without dot products, a byte is multiplied as its two halves, so that no sum saturates.
constexpr int widest_field = 4;
#endif

/// Adds the products of one unit. A `plane` is the part of each weight that one pass multiplies.
template <int bits, int plane, int height>
FUSELET_INLINE void add_unit(GroupSums (&sums)[height][compact_width], const Byte* weights,
                             const Byte* input) {
  constexpr int fields = 8 / bits;
  constexpr unsigned mask = ((1U << lesser(bits, widest_field)) - 1) * 0x01010101U;
  constexpr unsigned flip = bits == 8 && FUSELET_QUADS && V::signed_quads ? 0x80808080U : 0;
  if (plane == 0) fetch_ahead<unit_bytes<bits>>(weights);
#if FUSELET_QUADS && FUSELET_BY_LANE
  I32 inputs[height];
  FUSELET_UNROLL
  for (int r = 0; r < height; ++r) inputs[r] = V::load_first<lanes, I32>(input + r * unit_depth);
#endif
  repeat<4>([&](auto quad) FUSELET_LAMBDA {
    constexpr int shift = quad % fields * bits + plane * 4;
    I32 loaded[compact_width];
    FUSELET_UNROLL
    for (int v = 0; v < compact_width; ++v) {
      const auto word = load<U32>(weights + (quad / fields * compact_width + v) * vector_bytes);
      loaded[v] = FUSELET_TIER::bits<I32>((word >> shift & mask) ^ flip);
    }
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      FUSELET_UNROLL
      for (int v = 0; v < compact_width; ++v) {
#if FUSELET_QUADS && FUSELET_BY_LANE
        V::dot_quads_by_lane<quad>(sums[r][v], inputs[r], loaded[v]);
#else
        const I32 word = FUSELET_TIER::bits<I32>(V::broadcast(input + r * unit_depth + quad * 4));
#if FUSELET_QUADS
        sums[r][v] = V::dot_quads(sums[r][v], loaded[v], word);
#else
        sums[r][v] = V::add_short_products(sums[r][v], loaded[v], word);
#endif
#endif
      }
    }
  });
}

template <int bits, int plane, int height>
FUSELET_INLINE void add_group(F32 (*totals)[compact_width], const CompactLayout& layout,
                              const Byte* parameters, const Byte* weights, const Byte* input) {
  GroupSums sums[height][compact_width] = {};
  add_unit<bits, plane>(sums, weights, input);
  input += height * unit_depth;
  if (layout.group_units == 2) {
    add_unit<bits, plane>(sums, weights + unit_bytes<bits>, input);
    input += height * unit_depth;
  }
  BlockParameters real(layout, parameters);
  FUSELET_UNROLL
  for (int v = 0; v < compact_width; ++v) {
    if (bits == 8 && FUSELET_QUADS && V::signed_quads) real.zero_points[v] -= 128;
    if (plane == 1) real.scales[v] *= 16;
  }
  FUSELET_UNROLL
  for (int r = 0; r < height; ++r) {
    const F32 scale = splat(load<float>(input + r * group_trailer_bytes));
    const F32 minus_sum = splat(load<float>(input + r * group_trailer_bytes + 4));
    FUSELET_UNROLL
    for (int v = 0; v < compact_width; ++v) {
#if FUSELET_QUADS
      V::keep_in_register(sums[r][v]);
      F32 sum = to_float(sums[r][v]);
#else
      F32 sum = to_float(V::widen_short_sums(sums[r][v]));
#endif
      if (plane == 0) sum = V::fma(real.zero_points[v], minus_sum, sum);
      totals[r][v] = V::fma(sum, real.scales[v] * scale, totals[r][v]);
    }
  }
}

/// `height` rows by `count` panels that are `step` apart.
template <int bits, int height, int count>
[[gnu::noinline]] void rounded_tile(const CompactProduct& product, Index row, Index panel,
                                    Index step) {
  const CompactLayout layout = *product.layout;
  const Byte* input = product.input + row * product.row_stride;
  const Index stride = step * layout.panel_bytes;
  F32 totals[count][height][compact_width];
  repeat<count>([&](auto s) FUSELET_LAMBDA {
    start_from_bias(totals[s], product.finish, (panel + s * step) * compact_channels);
  });
  for_packed_groups<bits>(
      layout, product.panels + panel * layout.panel_bytes,
      [&](const Byte* parameters, const Byte* words) FUSELET_LAMBDA {
        for (Index s = 0; s < count; ++s) {
          repeat<(bits > widest_field ? 2 : 1)>([&](auto plane) FUSELET_LAMBDA {
            add_group<bits, plane, height>(totals[s], layout, parameters + s * stride,
                                           words + s * stride, input);
          });
        }
        input += height * (layout.group_units * unit_depth + group_trailer_bytes);
      });
  repeat<count>([&](auto s) FUSELET_LAMBDA {
    finish_panel(totals[s], product, row, (panel + s * step) * compact_channels);
  });
}

void multiply_rounded(const CompactProduct& product) {
  with_bits(*product.layout, [&](auto bits) FUSELET_LAMBDA {
    for_panels(product, product.rows == 1, [&](auto count, Index panel, Index step) FUSELET_LAMBDA {
      if (count > 1) return rounded_tile<bits, 1, streams>(product, 0, panel, step);
      for (Index row = 0; row < product.rows; row += highest_tile) {
        const Index height = tile_height(product.rows - row);
        repeat<(highest_tile == 8 ? 4 : 3)>([&](auto i) FUSELET_LAMBDA {
          if (height == 1 << i) rounded_tile<bits, 1 << i, 1>(product, row, panel, 0);
        });
      }
    });
  });
}

}  // namespace

void add_integer_compact(Kernels& table) {
  table.compact.stage_rounded = stage_rounded;
  table.compact.multiply_rounded = multiply_rounded;
}

}  // namespace fuselet::kernels::FUSELET_TIER
