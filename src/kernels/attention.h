// The operands of the attention kernels. Like kernels.h, this must define no function.
#pragma once

#include "kernels/kernels.h"

namespace fuselet::kernels {

/// One head of keys and values, with what holds for all of its queries.
struct AttentionHead {
  const Byte* keys = nullptr;
  Index key_stride = 0;
  const Byte* values = nullptr;
  Index value_stride = 0;
  /// Whether the keys and values are float16.
  bool are_halves = false;
  /// The elements of a query or a key, and of a value.
  Index size = 0;
  Index value_size = 0;
  float scale = 1;
  /// If positive, a score x becomes cap * tanh(x / cap).
  float cap = 0;
  /// Whether a query gives zeros if it sees no key, and if its softmax is NaN for any other cause.
  bool zeros_if_empty = false;
  bool zeros_if_nan = false;
};

struct Query {
  const Byte* data = nullptr;
  /// A float for each key, which is added to its score. May be null.
  const Byte* bias = nullptr;
  /// It sees the keys from `first` up to, but without, `end`.
  Index first = 0;
  Index end = 0;
  /// The score of one more key, whose value is zero.
  float sink = -__builtin_inff();
  Byte* output = nullptr;
};

/// `attend_to_all` takes at most so many queries, which share each chunk of keys.
inline constexpr Index most_queries = 128;
inline constexpr Index chunk_keys = 48;

/// `attend_to_span` takes at most so many queries and keys.
inline constexpr Index most_span_queries = 4;
inline constexpr Index span_keys = 256;

/// A query's softmax over one span of keys, before the division. The weighted values follow it.
struct SpanResult {
  float max = 0;
  float sum = 0;
};

/// Turns pairs of features in each row.
struct Rotation {
  Rows rows{};
  const Byte* cosines = nullptr;
  const Byte* sines = nullptr;
  Index angle_stride = 0;
  /// The features that turn. The others are copied.
  Index width = 0;
  /// Whether a pair is two neighbours, or a feature of the first half with one of the second.
  bool is_interleaved = false;
  /// Whether there is an angle for each pair, or for each feature.
  bool pairs_share_angles = false;
};

}  // namespace fuselet::kernels
