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

template <FloatFormat format>
FUSELET_INLINE void add_floats(F32 (&totals)[compact_width], const Byte* weights, const Byte* input,
                               Index depth) {
  constexpr Index step = compact_channels * 2;
  F32 sums[chains][compact_width] = {};
  const auto add = [&](int chain) FUSELET_LAMBDA {
    const F32 x = splat(load<float>(input + chain * 4));
    FUSELET_UNROLL
    for (int v = 0; v < compact_width; ++v)
      sums[chain][v] = V::fma(x, load_floats(format, weights + chain * step, v), sums[chain][v]);
  };
  for (; depth >= chains; depth -= chains, weights += chains * step, input += chains * 4) {
    fetch_ahead<chains * step>(weights);
    repeat<chains>(add);
  }
  for (; depth > 0; --depth, weights += step, input += 4) add(0);
  FUSELET_UNROLL
  for (int v = 0; v < compact_width; ++v) totals[v] += joined(sums, v);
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
FUSELET_INLINE void add_integers(F32 (&totals)[compact_width], const CompactLayout& layout,
                                 const Byte* weights, const Byte* input) {
  constexpr int fields = 32 / bits;
  for (Index block = 0; block < layout.blocks; ++block) {
    const Byte* const parameters = weights;
    weights += layout.words_offset;
    for (Index group = 0; group < layout.groups; ++group) {
      F32 sums[chains][compact_width] = {};
      for (Index word = layout.group_units * unit_depth / fields; word > 0; --word) {
        fetch_ahead<compact_width * vector_bytes>(weights);
        const U32 words[] = {load<U32>(weights), load<U32>(weights + vector_bytes)};
        FUSELET_UNROLL
        for (int field = 0; field < fields; ++field) {
          const F32 x = splat(load<float>(input + field * 4));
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
      const F32 minus_sum = splat(load<float>(input + 4));
      input += group_trailer_bytes;
      FUSELET_UNROLL
      for (int v = 0; v < compact_width; ++v) {
        totals[v] = V::fma(V::fma(real.zero_points[v], minus_sum, joined(sums, v)), real.scales[v],
                           totals[v]);
      }
    }
  }
}

void multiply_floats(const CompactProduct& product) {
  const CompactLayout layout = *product.layout;
  const Byte* panel = product.panels;
  for (Index channel = 0; channel < product.channels; channel += compact_channels) {
    for (Index row = 0; row < product.rows; ++row) {
      const Byte* input = product.input + row * product.row_stride;
      F32 totals[1][compact_width];
      start_from_bias(totals, product.finish, channel);
      if (layout.bits < 16) {
        with_bits(layout, [&](auto bits) FUSELET_LAMBDA {
          add_integers<bits>(totals[0], layout, panel, input);
        });
      } else if (layout.format == FloatFormat::float16) {
        add_floats<FloatFormat::float16>(totals[0], panel, input, layout.depth);
      } else {
        add_floats<FloatFormat::bfloat16>(totals[0], panel, input, layout.depth);
      }
      finish_panel(totals, product, row, channel);
    }
    panel += layout.panel_bytes;
  }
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
