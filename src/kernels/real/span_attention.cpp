// Attention for a few queries, as in decoding, where reading the keys and values takes most of the
// time. Vectors run along the features, and the queries share each key while it is in a register.
#include "kernels/attention_rows.h"
#include "kernels/dots.h"
#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// Keys or values are fetched so many rows ahead.
constexpr Index rows_ahead = 8;
/// The values of each stream that are summed at a time, and so stay in the first-level cache.
constexpr Index value_rows = 4;

/// Keys, or vectors of a value, for which all queries' sums fit the registers.
template <int count>
constexpr int together = count == 4 && registers < 32 ? 2 : 4;

/// Sets a vector of each query's scores in several streams, which start at `key` and `step` keys
/// apart. Keys past `last` repeat it.
template <bool are_halves, int count>
FUSELET_INLINE void score_keys(const AttentionHead& head, const Query* queries, Index key,
                               Index step, Index last, float* scores) {
  constexpr int height = together<count>;
  F32 products[count][height][lanes];
  for (Index lane = 0; lane < lanes; ++lane) {
    const Byte* rows[height];
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      rows[r] = head.keys + lesser(key + r * step + lane, last) * head.key_stride;
      for (Index at = 0; at < head.size * (are_halves ? 2 : 4); at += line_bytes)
        __builtin_prefetch(rows[r] + rows_ahead * head.key_stride + at);
    }
    F32 sums[count][height] = {};
    for_vectors(head.size, [&](Index at, Index some) FUSELET_LAMBDA {
      F32 features[count];
      FUSELET_UNROLL
      for (int q = 0; q < count; ++q) {
        features[q] = load_words(queries[q].data + at * 4, some);
        V::keep_in_register(features[q]);
      }
      FUSELET_UNROLL
      for (int r = 0; r < height; ++r) {
        const F32 x = load_features<are_halves>(rows[r], at, some);
        FUSELET_UNROLL
        for (int q = 0; q < count; ++q) sums[q][r] = V::fma(x, features[q], sums[q][r]);
      }
    });
    FUSELET_UNROLL
    for (int i = 0; i < count * height; ++i)
      products[i / height][i % height][lane] = sums[i / height][i % height];
  }
  for (int i = 0; i < count * height; ++i) {
    store(scores + i / height * span_keys + i % height * step,
          sums_across<0, lanes>(products[i / height][i % height]) * head.scale);
  }
}

/// Turns the scores of `keys` keys from `first` into weights that are not yet divided by their sum.
SpanResult weigh(const AttentionHead& head, const Query& query, Index first, Index keys,
                 float* scores) {
  const auto from = static_cast<std::int32_t>(query.first - first);
  const auto to = static_cast<std::int32_t>(lesser(query.end - first, keys));
  F32 maxima = splat(lowest_score);
  for (Index at = 0; at < keys; at += lanes) {
    auto x = load<F32>(scores + at);
    if (head.cap > 0) x = capped(x, head.cap);
    if (query.bias != nullptr) x += load_words(query.bias + (first + at) * 4, keys - at);
    const I32 numbers = lane_numbers() + static_cast<std::int32_t>(at);
    x = numbers >= from && numbers < to ? x : splat(-__builtin_inff());
    store(scores + at, x);
    maxima = V::max(maxima, x);
  }
  const float max = fold_lanes(maxima, [](F32 a, F32 b) FUSELET_LAMBDA { return V::max(a, b); });
  F32 sums{};
  for (Index at = 0; at < keys; at += lanes) {
    const F32 weights = exp_of_negative(load<F32>(scores + at) - max);
    store(scores + at, weights);
    sums += weights;
  }
  return {max, sum_of_lanes(sums)};
}

/// Adds `value_rows` values of each stream, by their `weights`, to each query's totals. The streams
/// are `step` rows apart, and end after `rows`.
template <bool are_halves, int count>
FUSELET_INLINE void add_values(const AttentionHead& head, const Byte* values, Index step,
                               Index rows, const float* weights, Byte* totals, Index stride) {
  const auto add = [&](Index first, Index features, auto vectors) FUSELET_LAMBDA {
    constexpr int width = vectors;
    F32 sums[count][width] = {};
    for (Index i = 0; i < value_rows * streams; ++i) {
      const Index r = i % streams * step + i / streams;
      if (r >= rows) continue;
      const Byte* const row = values + r * head.value_stride;
      constexpr Index size = are_halves ? 2 : 4;
      FUSELET_UNROLL
      for (Index at = 0; at < width * lanes * size; at += line_bytes)
        __builtin_prefetch(row + rows_ahead * head.value_stride + first * size + at);
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) {
        const F32 x =
            load_features<are_halves>(row, first + v * lanes, width > 1 ? lanes : features);
        FUSELET_UNROLL
        for (int q = 0; q < count; ++q)
          sums[q][v] = V::fma(x, splat(weights[q * span_keys + r]), sums[q][v]);
      }
    }
    FUSELET_UNROLL
    for (int i = 0; i < count * width; ++i) {
      Byte* const to = totals + i / width * stride + (first + i % width * lanes) * 4;
      const Index some = width > 1 ? lanes : features;
      store_words(to, load_words(to, some) + sums[i / width][i % width], some);
    }
  };
  for_vector_groups<together<count>>(head.value_size, add);
}

template <bool are_halves, int count>
[[gnu::noinline]] void attend_together(const AttentionHead& given, const Query* queries,
                                       Index first, Index keys, Byte* results, Index stride) {
  const AttentionHead head = given;
  float scores[count * span_keys];
  const auto step_for = [&](Index parts) FUSELET_LAMBDA {
    return (keys + parts * lanes - 1) / (parts * lanes) * lanes;
  };
  for (Index at = 0, step = step_for(together<count>); at < step; at += lanes)
    score_keys<are_halves, count>(head, queries, first + at, step, first + keys - 1, scores + at);
  for (int q = 0; q < count; ++q)
    store(results + q * stride, weigh(head, queries[q], first, keys, scores + q * span_keys));
  for (Index at = 0, step = step_for(streams); at < step; at += value_rows) {
    add_values<are_halves, count>(head, head.values + (first + at) * head.value_stride, step,
                                  keys - at, scores + at, results + sizeof(SpanResult), stride);
  }
}

void attend_to_span(const AttentionHead& head, const Query* queries, Index count, Index span,
                    Byte* results, Index stride) {
  Index first = (span + 1) * span_keys;
  Index end = 0;
  for (Index q = 0; q < count; ++q) {
    store(results + q * stride, SpanResult{lowest_score, 0});
    __builtin_memset(results + q * stride + sizeof(SpanResult), 0, head.value_size * 4);
    first = lesser(first, greater(queries[q].first, span * span_keys));
    end = greater(end, lesser(queries[q].end, (span + 1) * span_keys));
  }
  repeat<most_span_queries>([&](auto i) FUSELET_LAMBDA {
    if (count != i + 1 || first >= end) return;
    const auto attend =
        head.are_halves ? attend_together<true, i + 1> : attend_together<false, i + 1>;
    attend(head, queries, first, end - first, results, stride);
  });
}

void join_spans(const AttentionHead& head, const Query& query, const Byte* results, Index spans,
                Index stride) {
  float max = greater(lowest_score, query.sink);
  for (Index span = 0; span < spans; ++span)
    max = greater(max, load<SpanResult>(results + span * stride).max);
  float sum = exp_of_negative(splat(query.sink - max))[0];
  __builtin_memset(query.output, 0, head.value_size * 4);
  for (Index span = 0; span < spans; ++span, results += stride) {
    const auto part = load<SpanResult>(results);
    const F32 factor = exp_of_negative(splat(part.max - max));
    sum += part.sum * factor[0];
    for_vectors(head.value_size, [&](Index at, Index some) FUSELET_LAMBDA {
      const F32 x = load_words(results + sizeof(SpanResult) + at * 4, some);
      store_words(query.output + at * 4, V::fma(x, factor, load_words(query.output + at * 4, some)),
                  some);
    });
  }
  const bool is_zero = gives_zeros(head, splat(sum))[0] != 0;
  for_vectors(head.value_size, [&](Index at, Index some) FUSELET_LAMBDA {
    store_words(query.output + at * 4,
                is_zero ? F32{} : load_words(query.output + at * 4, some) / sum, some);
  });
}

}  // namespace

void add_span_attention(Kernels& table) {
  table.attention.attend_to_span = attend_to_span;
  table.attention.join_spans = join_spans;
}

}  // namespace fuselet::kernels::FUSELET_TIER
