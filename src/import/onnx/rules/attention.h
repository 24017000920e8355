// What the attention operators share. Queries, keys and values are [batch, heads, sequence, size],
// and scores are [batch, heads, queries, keys].
#pragma once

#include "import/onnx/node.h"

namespace fuselet::onnx {

/// [batch, sequence, heads * size] as [batch, heads, sequence, size], unless it is that already.
Value split_heads(Value x, int64_t heads);
Value join_heads(Value x);
/// Appends the tokens of `x` to those of `past`, which may be left out.
Value after_past(Value past, Value x);

/// The scaled products of queries and keys. A `scale` of 0 stands for 1 / sqrt(size), as in ONNX
/// Runtime's operators.
Value attention_scores(Value queries, Value keys, double scale);
/// `softcap * tanh(scores / softcap)`, if the node has a positive `softcap`.
Value soft_capped(const Node& node, Value scores);
/// For each query, the sum of the values by its `weights`.
Value weighted_values(Value weights, Value values);

/// The sum of the terms that are added to the scores before the softmax. Minus infinity hides a
/// key.
class AttentionBias {
 public:
  explicit AttentionBias(Value scores) : scores_(scores) {}

  /// `term` must broadcast to the scores.
  void add(Value term);
  /// Hides the keys where `visible` is false.
  void keep(Value visible);
  /// Hides the keys from position `ends` on. `ends` must broadcast to the scores.
  void keep_before(Value ends);
  /// Hides the keys before `starts`.
  void keep_from(Value starts);

  [[nodiscard]] Value biased_scores() const;
  /// `x`, which has a row for each query, with zeros in the rows whose keys are all hidden. The
  /// softmax of such a row is NaN.
  [[nodiscard]] Value zero_hidden_rows(Value x) const;

 private:
  Value scores_;
  /// Null while there is no term.
  Value sum_;
};

/// Whether each key of `scores` comes before `ends`, which broadcasts to them.
Value keys_before(Value scores, Value ends);
/// An element for each sequence of the batch, as int64 that broadcasts to `scores`.
Value per_sequence(Value numbers, Value scores);

/// Turns pairs among the first `width` features of `x` by angles of [batch, sequence, pairs].
Value rotate_pairs(Value x, Value cosines, Value sines, int64_t width, bool interleaved);

// The rules of ONNX Runtime's operators, for the table in attention.cpp.

Values projecting_attention(const Node& node);
Values quantized_attention(const Node& node);
Values multi_head_attention(const Node& node);
Values group_query_attention(const Node& node);

}  // namespace fuselet::onnx
