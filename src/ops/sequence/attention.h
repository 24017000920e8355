// Attention. Queries, keys and values are [batch, heads, tokens, size], and scores are
// [batch, heads, queries, keys]. Each head of keys and values serves a group of neighbouring heads
// of queries.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// What a query gives where the softmax of its scores is NaN.
enum class NanRows : uint8_t {
  stay,
  zero_if_hidden,  ///< Zeros if the cause is that it sees no key.
  zero,
};

/// The inputs of `Attention`, in order. The last four may be left out.
struct AttentionInputs {
  Value queries{};
  Value keys{};
  Value values{};
  /// Broadcasts to the scores, and is added to them. Minus infinity hides a key.
  Value bias{};
  /// int64 that broadcast to [batch, 1, queries, 1]. A query sees the keys from its first up to,
  /// but without, its end.
  Value firsts{};
  Value ends{};
  /// For each head or for all: the score of one more key, whose value is zero.
  Value sinks{};

  static AttentionInputs of(const Values& inputs) {
    return {inputs[0], inputs[1], inputs[2], inputs[3], inputs[4], inputs[5], inputs[6]};
  }
  [[nodiscard]] Extents scores_shape() const {
    return {queries.extent(0), queries.extent(1), queries.extent(2), keys.extent(2)};
  }

  /// These narrow what the queries see, by a term of the bias or a further bound.
  void add_bias(Value term);
  void keep_where(Value visible);
  void keep_from(Value first_keys);
  void keep_before(Value end_keys);
};

/// softmax(scale * queries . keys + bias) . values. Its result has the tokens before the heads, as
/// the next layer wants them.
struct Attention {
  static constexpr std::string_view name = "Attention";
  double scale = 1;
  /// If positive, a scaled product x becomes cap * tanh(x / cap).
  double cap = 0;
  NanRows nan_rows = NanRows::stay;

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] Values decompose(const Values& inputs) const;

  /// The scores on their way to the weights, for the operators that also give those.
  struct Stages {
    Value products;
    Value capped;
    /// Minus infinity for the keys outside a query's range.
    Value biased;
    Value weights;
  };
  [[nodiscard]] Stages stages(const AttentionInputs& inputs) const;
};

/// The result as [batch, heads, queries, size].
Value attend(const Attention& op, const AttentionInputs& inputs);

/// (x, cosines, sines): rotary position embedding, which turns pairs among the first `width`
/// features of x's last axis. All have four axes, and the angles broadcast along the first three.
/// They have an element for each pair, or for each of those features.
struct Rotary {
  static constexpr std::string_view name = "Rotary";
  int64_t width = 0;
  /// Whether a pair is two neighbours, or a feature of the first half with one of the second.
  bool is_interleaved = false;

  [[nodiscard]] Types infer(const Values& inputs) const;
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

}  // namespace fuselet
