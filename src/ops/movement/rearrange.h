// Rearrangements that are written in views, gathers and concatenations.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// Spreads the channels of [batch, height, width, channels] over squares of `block` pixels. The
/// input's channels count [row, column, channel], or [channel, row, column] if `channel_first`.
Value depth_to_space(Value x, int64_t block, bool channel_first = false);
/// Undoes `depth_to_space`.
Value space_to_depth(Value x, int64_t block, bool channel_first = false);

/// Moves the cells of each block, along the axes that follow the batch, into the batch. That then
/// counts [position within a block..., image]. Those axes are first padded with `fill`.
Value space_to_batch(Value x, const Shape& block, Extents before, Extents after, Value fill);
/// Undoes `space_to_batch`, but for the padding.
Value batch_to_space(Value x, const Shape& block);

Value reverse(Value x, int64_t axis);
Values split_evenly(Value x, int64_t axis, int64_t count);
/// Slices every axis. A size of -1 reaches the end of its axis.
Value slice_box(Value x, Value starts, Value sizes);

/// Repeats the whole of `x` along each axis.
Value tile(Value x, const Extents& repeats);

/// Matrices with the last axis of `diagonal` on their diagonal, and `rest` elsewhere. They are
/// square if `rest` is a scalar.
Value diagonal_matrix(Value diagonal, Value rest);

/// Reverses the first `lengths[i]` elements along `sequence_axis`, for each i along `batch_axis`.
Value reverse_sequences(Value x, Value lengths, int64_t batch_axis, int64_t sequence_axis);

/// What lies beyond the ends of a b c.
enum class Border : uint8_t {
  edge,       ///< a a | a b c | c c
  reflect,    ///< c b | a b c | b a
  symmetric,  ///< b a | a b c | c b
  wrap,       ///< b c | a b c | a b
};

/// Pads each axis with its own elements, however far. Negative amounts crop first.
Value pad_with_border(Value x, const Extents& before, const Extents& after, Border border);

}  // namespace fuselet
