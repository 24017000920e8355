// What the attention operators share.
#pragma once

#include "import/onnx/node.h"
#include "ops/sequence/attention.h"

namespace fuselet::onnx {

/// [batch, sequence, heads * size] as [batch, heads, sequence, size], unless it is that already.
Value split_heads(Value x, int64_t heads);
Value join_heads(Value x);

/// Appends the tokens of `x` to those of `past`, which may be left out.
Value after_past(Value past, Value x);

/// The node's `scale`, where 0 stands for 1 / sqrt(size), as in ONNX Runtime's operators.
double score_scale(const Node& node, Value queries);

/// An element for each sequence of the batch, as int64 that broadcasts to the scores.
Value per_sequence(Value numbers, Value queries);

/// Turns pairs among the first `width` features of `x` by angles of [batch, sequence, pairs].
Value rotate_pairs(Value x, Value cosines, Value sines, int64_t width, bool interleaved);

// The rules of ONNX Runtime's operators, for the table in attention.cpp.
Values projecting_attention(const Node& node);
Values quantized_attention(const Node& node);
Values multi_head_attention(const Node& node);
Values group_query_attention(const Node& node);

}  // namespace fuselet::onnx
