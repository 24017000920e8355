// Reading the panels that compact.h describes.
#pragma once

#include "kernels/compact.h"
#include "kernels/product.h"

namespace fuselet::kernels::FUSELET_TIER {

inline constexpr Index compact_channels = compact_width * lanes;

/// Vector `v` of an array of floats in any format.
FUSELET_INLINE F32 load_floats(FloatFormat format, const Byte* from, int v) {
  if (format == FloatFormat::float32) return load<F32>(from + v * vector_bytes);
  const auto narrow = load<Shorts>(from + v * sizeof(Shorts));
  return format == FloatFormat::float16 ? V::widen_halves(narrow) : V::widen_bfloats(narrow);
}

/// What turns a block's integers into real numbers.
struct BlockParameters {
  FUSELET_INLINE BlockParameters(const CompactLayout& layout, const Byte* block) {
    FUSELET_UNROLL
    for (int v = 0; v < compact_width; ++v) {
      scales[v] = load_floats(layout.format, block, v);
      zero_points[v] = layout.zero_points_vary ? load_floats(layout.zero_point_format,
                                                             block + layout.zero_points_offset, v)
                                               : splat(layout.zero_point);
    }
  }

  F32 scales[compact_width];
  F32 zero_points[compact_width];
};

template <int bits>
inline constexpr Index unit_bytes = unit_depth * bits / 8 * compact_channels;

template <Index bytes>
FUSELET_INLINE void fetch_ahead(const Byte* weights) {
  FUSELET_UNROLL
  for (Index at = 0; at < bytes; at += line_bytes)
    __builtin_prefetch(weights + fetch_distance + at);
}

/// Calls `body(first, count)` with the part of the depth that each group covers.
template <class Body>
FUSELET_INLINE void for_groups(const CompactLayout& layout, const Body& body) {
  const Index length = layout.group_units * unit_depth;
  for (Index start = 0; start < layout.blocks * layout.block; start += layout.block) {
    const Index end = lesser(start + layout.block, layout.depth);
    for (Index group = 0, first = start; group < layout.groups; ++group, first += length)
      body(lesser(first, end), greater<Index>(lesser(end - first, length), 0));
  }
}

/// Calls `body(parameters, words)` with the start of each group's block in a panel, and its own.
template <int bits, class Body>
FUSELET_INLINE void for_packed_groups(const CompactLayout& layout, const Byte* panel,
                                      const Body& body) {
  for (Index block = 0; block < layout.blocks; ++block) {
    const Byte* const parameters = panel;
    panel += layout.words_offset;
    for (Index group = 0; group < layout.groups;
         ++group, panel += layout.group_units * unit_bytes<bits>)
      body(parameters, panel);
  }
}

template <int height>
FUSELET_INLINE void start_from_bias(F32 (&sums)[height][compact_width], const Finish& finish,
                                    Index channel) {
  FUSELET_UNROLL
  for (int r = 0; r < height; ++r) {
    FUSELET_UNROLL
    for (int v = 0; v < compact_width; ++v)
      sums[r][v] = load<F32>(static_cast<const float*>(finish.bias) + channel + v * lanes);
  }
}

template <int height>
FUSELET_INLINE void finish_panel(F32 (&sums)[height][compact_width], const CompactProduct& product,
                                 Index row, Index channel) {
  const Index rows = product.rows - row;
  const Index channels = lesser(product.channels - channel, compact_channels);
  if (channels > lanes) {
    return finish_tile(sums, product.finish, row, rows, channel, channels, product.output,
                       product.output_stride);
  }
  F32 first[height][1];
  FUSELET_UNROLL
  for (int r = 0; r < height; ++r) first[r][0] = sums[r][0];
  finish_tile(first, product.finish, row, rows, channel, channels, product.output,
              product.output_stride);
}

/// Covers the product's panels with `body(count, panel, step)`, which takes a `Number` of them that
/// are `step` panels apart. With `in_streams`, that is `streams` for as long as it can be.
template <class Body>
FUSELET_INLINE void for_panels(const CompactProduct& product, bool in_streams, const Body& body) {
  const Index panels = (product.channels + compact_channels - 1) / compact_channels;
  const Index each = in_streams ? panels / streams : 0;
  for (Index panel = 0; panel < each; ++panel) body(Number<streams>{}, panel, each);
  for (Index panel = each * streams; panel < panels; ++panel) body(Number<1>{}, panel, Index{0});
}

/// Calls `body` with the `Number` of an integer layout's bits.
template <class Body>
FUSELET_INLINE void with_bits(const CompactLayout& layout, const Body& body) {
  repeat<3>([&](auto i) FUSELET_LAMBDA {
    if (layout.bits == 2 << i) body(Number<(2 << i)>{});
  });
}

}  // namespace fuselet::kernels::FUSELET_TIER
