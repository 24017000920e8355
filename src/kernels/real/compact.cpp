// Products of floats with compact weights. A row or two take the weights straight from memory. For
// more, a panel is expanded once and goes through the ordinary GEMM.
#include "kernels/compact_panels.h"
#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// Enough sums to hide the latency of each.
constexpr int chains = 4;

FUSELET_INLINE F32 joined(const F32 (&sums)[chains][compact_width], int v) {
  return (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]);
}

/// One row's sums for each of `count` panels, whose weights lie `stride` apart.
template <int count>
using Totals = F32[count][1][compact_width];

template <FloatFormat format, int count>
FUSELET_INLINE void add_floats(Totals<count>& totals, const Byte* weights, Index stride,
                               const Byte* input, Index depth) {
  constexpr Index step = compact_channels * 2;
  for_vectors<4>(depth, [&](Index first, Index some) FUSELET_LAMBDA {
    repeat<count>(
        [&](auto s) FUSELET_LAMBDA { fetch_ahead<4 * step>(weights + s * stride + first * step); });
    for (Index k = first; k < first + some; ++k) {
      const F32 x = V::broadcast(input + k * 4);
      repeat<count * compact_width>([&](auto i) FUSELET_LAMBDA {
        F32& sum = totals[i / compact_width][0][i % compact_width];
        sum = V::fma(
            x,
            load_floats(format, weights + i / compact_width * stride + k * step, i % compact_width),
            sum);
      });
    }
  });
}

/// Each integer is masked where it lies in its word, which saves a shift. That multiplies it by a
/// power of two, by which `stage_floats` has divided its input. The last one must be shifted, or it
/// would count as a sign.
template <int bits>
FUSELET_INLINE F32 in_place(U32 word, int field) {
  const bool is_last = (field + 1) * bits == 32;
  return to_float(FUSELET_TIER::bits<I32>(is_last ? word >> (32 - bits)
                                                  : word & (((1U << bits) - 1) << field * bits)));
}

template <int bits>
FUSELET_INLINE void add_group(F32 (&totals)[compact_width], const CompactLayout& layout,
                              const Byte* parameters, const Byte* weights, const Byte* input) {
  constexpr int fields = 32 / bits;
  F32 sums[chains][compact_width] = {};
  for (Index word = layout.group_units * unit_depth / fields; word > 0; --word) {
    fetch_ahead<compact_width * vector_bytes>(weights);
    const U32 words[] = {load<U32>(weights), load<U32>(weights + vector_bytes)};
    FUSELET_UNROLL
    for (int field = 0; field < fields; ++field) {
      const F32 x = V::broadcast(input + field * 4);
      FUSELET_UNROLL
      for (int v = 0; v < compact_width; ++v) {
        F32& sum = sums[field % chains][v];
        sum = V::fma(x, in_place<bits>(words[v], field), sum);
      }
    }
    weights += compact_width * vector_bytes;
    input += fields * 4;
  }
  const BlockParameters real(layout, parameters);
  const F32 minus_sum = V::broadcast(input + 4);
  FUSELET_UNROLL
  for (int v = 0; v < compact_width; ++v)
    totals[v] =
        V::fma(V::fma(real.zero_points[v], minus_sum, joined(sums, v)), real.scales[v], totals[v]);
}

template <int count>
[[gnu::noinline]] void float_tile(const CompactProduct& product, Index row, Index panel,
                                  Index step) {
  const CompactLayout layout = *product.layout;
  const Byte* input = product.input + row * product.row_stride;
  const Byte* weights = product.panels + panel * layout.panel_bytes;
  const Index stride = step * layout.panel_bytes;
  Totals<count> totals;
  repeat<count>([&](auto s) FUSELET_LAMBDA {
    start_from_bias(totals[s], product.finish, (panel + s * step) * compact_channels);
  });
  if (layout.bits == 16) {
    layout.format == FloatFormat::float16
        ? add_floats<FloatFormat::float16>(totals, weights, stride, input, layout.depth)
        : add_floats<FloatFormat::bfloat16>(totals, weights, stride, input, layout.depth);
  }
  with_bits(layout, [&](auto bits) FUSELET_LAMBDA {
    for_packed_groups<bits>(layout, weights,
                            [&](const Byte* parameters, const Byte* words) FUSELET_LAMBDA {
                              for (Index s = 0; s < count; ++s)
                                add_group<bits>(totals[s][0], layout, parameters + s * stride,
                                                words + s * stride, input);
                              input += layout.group_units * unit_depth * 4 + group_trailer_bytes;
                            });
  });
  repeat<count>([&](auto s) FUSELET_LAMBDA {
    finish_panel(totals[s], product, row, (panel + s * step) * compact_channels);
  });
}

void multiply_floats(const CompactProduct& product) {
  for_panels(product, true, [&](auto count, Index panel, Index step) FUSELET_LAMBDA {
    for (Index row = 0; row < product.rows; ++row) float_tile<count>(product, row, panel, step);
  });
}

void stage_floats(const Rows& rows, const CompactLayout& layout) {
  float factors[unit_depth];
  for (int i = 0; i < unit_depth; ++i) {
    const int shift = i * layout.bits % 32;
    factors[i] = shift + layout.bits == 32 ? 1 : 1 / static_cast<float>(1U << shift);
  }
  for (Index row = 0; row < rows.rows; ++row) {
    const Byte* from = rows.from + row * rows.from_stride;
    Byte* to = rows.to + row * rows.to_stride;
    for_groups(layout, [&](Index first, Index count) FUSELET_LAMBDA {
      F32 sum{};
      for (Index at = 0; at < layout.group_units * unit_depth; at += lanes, to += vector_bytes) {
        const F32 x = load_words(from + (first + at) * 4, greater<Index>(count - at, 0));
        store(to, x * load<F32>(factors + at % unit_depth));
        sum -= x;
      }
      store(to + 4, sum_of_lanes(sum));
      to += group_trailer_bytes;
    });
  }
}

template <int bits>
FUSELET_INLINE void expand_integers(const CompactLayout& layout, const Byte* panel, Byte* to,
                                    Index stride) {
  constexpr int fields = 32 / bits;
  const Index block_bytes = layout.panel_bytes / layout.blocks;
  for (Index start = 0; start < layout.depth; start += layout.block, panel += block_bytes) {
    const BlockParameters real(layout, panel);
    const Byte* from = panel + layout.words_offset;
    for (Index left = lesser(layout.block, layout.depth - start); left > 0; left -= fields) {
      U32 words[] = {load<U32>(from), load<U32>(from + vector_bytes)};
      from += compact_width * vector_bytes;
      FUSELET_UNROLL
      for (int field = 0; field < fields; ++field, to += stride) {
        if (field >= left) break;
        FUSELET_UNROLL
        for (int v = 0; v < compact_width; ++v) {
          const F32 whole = to_float(FUSELET_TIER::bits<I32>(words[v] & ((1U << bits) - 1)));
          store(to + v * vector_bytes, (whole - real.zero_points[v]) * real.scales[v]);
          words[v] >>= bits;
        }
      }
    }
  }
}

void expand_panel(const CompactLayout& given, const Byte* panel, Byte* to, Index stride) {
  const CompactLayout layout = given;
  if (layout.bits < 16) {
    return with_bits(layout, [&](auto bits) FUSELET_LAMBDA {
      expand_integers<bits>(layout, panel, to, stride);
    });
  }
  for (Index k = 0; k < layout.depth; ++k, panel += compact_channels * 2, to += stride) {
    FUSELET_UNROLL
    for (int v = 0; v < compact_width; ++v)
      store(to + v * vector_bytes, load_floats(layout.format, panel, v));
  }
}

/// Zero in each lane that the format holds exactly.
FUSELET_INLINE I32 lost_bits(F32 x, FloatFormat format) {
  if (format == FloatFormat::bfloat16) return bits<I32>(x) & 0xffff;
  return bits<I32>(V::widen_halves(V::narrow_to_halves(x))) ^ bits<I32>(x);
}

bool all_fit(const Byte* from, Index count, FloatFormat format) {
  constexpr Index between_looks = 1024;
  for (Index first = 0; first < count; first += between_looks) {
    I32 lost{};
    for_vectors(lesser(between_looks, count - first), [&](Index at, Index some) FUSELET_LAMBDA {
      lost |= lost_bits(load_words(from + (first + at) * 4, some), format);
    });
    if (any_lane(lost)) return false;
  }
  return true;
}

void narrow_floats(const Rows& args, FloatFormat format) {
  const Rows rows = args;
  for (Index row = 0; row < rows.rows; ++row) {
    Byte* const to = rows.to + row * rows.to_stride;
    for_vectors(rows.count, [&](Index at, Index some) FUSELET_LAMBDA {
      const F32 x = load_words(rows.from + row * rows.from_stride + at * 4, some);
      if (format == FloatFormat::float32) return store_words(to + at * 4, x, some);
      const Shorts narrow = format == FloatFormat::float16
                                ? V::narrow_to_halves(x)
                                : __builtin_convertvector(bits<U32>(x) >> 16, Shorts);
      if (some == lanes) return store(to + at * 2, narrow);
      __builtin_memcpy(to + at * 2, &narrow, some * 2);
    });
  }
}

}  // namespace

void add_float_compact(Kernels& table) {
  table.compact.stage_floats = stage_floats;
  table.compact.multiply_floats = multiply_floats;
  table.compact.expand = expand_panel;
  table.all_fit = all_fit;
  table.narrow_floats = narrow_floats;
}

}  // namespace fuselet::kernels::FUSELET_TIER
