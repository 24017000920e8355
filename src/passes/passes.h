// The rewrites of a graph, in the order that a plan applies them. Each takes a finished graph and
// gives one. Constant folding and the removal of dead code come with building a graph.
#pragma once

#include "base/function_ref.h"
#include "graph/graph.h"

namespace fuselet {

/// Names the atan2 that a file spells out as atan(y / x) with corrections for the quadrant. The
/// spelling is NaN at the origin, where the function is not, so this is not optional.
GraphPtr find_atan2(GraphPtr graph);

/// Turns operators between `Dequantize` and `Quantize` into integer arithmetic. This fixes the
/// recipe of every quantised operator, so it is not optional.
GraphPtr lower_quantization(GraphPtr graph);

/// Where a model appends new tokens to those that it read from a cache, appends them to the cache
/// itself, so that the earlier ones are never copied.
GraphPtr append_in_caches(GraphPtr graph);

/// Names the layer and RMS normalisations that a file spells out in arithmetic.
GraphPtr find_normalizations(GraphPtr graph);

/// Names the rotary embeddings that a file spells out in slices and arithmetic.
GraphPtr find_rotations(GraphPtr graph);

/// Names the attention that a file spells out as a softmax between two products.
GraphPtr find_attention(GraphPtr graph);

/// Where floats meet weights that are dequantised first, leaves those weights quantised.
GraphPtr find_block_weights(GraphPtr graph);

/// In a graph with attention, computes once what several nodes compute alike, as each layer does
/// its masks and positions.
GraphPtr merge_duplicates(GraphPtr graph);

/// Where only one row of a product is read, as of a decoder's logits, computes only that row.
GraphPtr hoist_row_slices(GraphPtr graph);

/// Replaces the composite operators that `wanted` picks, until none is left.
GraphPtr decompose(GraphPtr graph, FunctionRef<bool(const Node&)> wanted);

/// Turns each product of 16-bit integers that `wanted` picks into an exact sum of products of
/// bytes.
GraphPtr split_wide_products(GraphPtr graph, FunctionRef<bool(const Node&)> wanted);

/// Moves zero padding into the window of the convolution that reads it.
GraphPtr fold_padding(GraphPtr graph);

/// Drops the taps of a convolution that meet only padding, as in a dilated window on a small image.
GraphPtr trim_windows(GraphPtr graph);

/// Replaces the convolutions that `wanted` picks, which must have a `fourier_conv_work`.
GraphPtr convolve_by_fourier(GraphPtr graph, FunctionRef<bool(const Node&)> wanted);

/// Composes reshapes, transpositions and slices, carries them past operators that work in any
/// order of axes, and leaves at most one `StridedCopy` where an operator needs its own order.
GraphPtr sink_layouts(GraphPtr graph);

/// Where a pointwise convolution would have its channels moved last only to be moved back, turns it
/// into a product of its weights with the planes as they lie.
GraphPtr multiply_planes(GraphPtr graph);

/// Turns each reduction that `wanted` picks into one for each group of neighbouring axes.
GraphPtr split_reductions(GraphPtr graph, FunctionRef<bool(const Node&)> wanted);

/// Moves constant factors and terms per channel, such as batch norm's, into the weights and bias
/// of the product before them.
GraphPtr fold_affine(GraphPtr graph);

/// Merges element-wise nodes into programs, and turns functions of one small integer into tables.
GraphPtr merge_elementwise(GraphPtr graph);

}  // namespace fuselet
