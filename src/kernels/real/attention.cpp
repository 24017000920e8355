// Attention for many queries, with an online softmax over chunks of keys. Each lane has a query, so
// that the keys and values need no packing and the softmax no sums across lanes.
#include "kernels/attention_rows.h"
#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

constexpr int widest_tile = registers >= 32 ? 4 : 2;
constexpr int tile_rows = 6;

/// Brings the next chunk into the cache a few rows at a time, so that no product waits for it.
struct Fetcher {
  const AttentionHead& head;
  Index key;
  Index end;
  Index rows_per_turn;

  FUSELET_INLINE void take_turn() {
    const Index size = head.are_halves ? 2 : 4;
    for (const Index stop = lesser(key + rows_per_turn, end); key < stop; ++key) {
      for (Index at = 0; at < head.size * size; at += line_bytes)
        __builtin_prefetch(head.keys + key * head.key_stride + at, 0, 2);
      for (Index at = 0; at < head.value_size * size; at += line_bytes)
        __builtin_prefetch(head.values + key * head.value_stride + at, 0, 2);
    }
  }
};

/// Sets `height` rows of `to`, each to the sum over the depth of an element of `from` times a row
/// of `panel`. With `kept`, the old rows times those factors are added.
template <int height, int width>
FUSELET_INLINE void multiply_tile(const float* from, Index row_stride, Index depth_stride,
                                  const F32* panel, Index depth, const F32* kept, F32* to) {
  F32 sums[height][width] = {};
  FUSELET_UNROLL
  for (int i = 0; i < height * width; ++i) {
    if (kept != nullptr) sums[i / width][i % width] = to[i] * kept[i % width];
  }
  const F32* const end = panel + depth * width;
  do {
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      const F32 x = splat(from[r * row_stride]);
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) sums[r][v] = V::fma(x, panel[v], sums[r][v]);
    }
    from += depth_stride;
    panel += width;
  } while (panel != end);
  FUSELET_UNROLL
  for (int i = 0; i < height * width; ++i) to[i] = sums[i / width][i % width];
}

template <int width>
[[gnu::noinline]] void multiply_rows(const float* from, Index rows, Index row_stride,
                                     Index depth_stride, const F32* panel, Index depth,
                                     const F32* kept, F32* to, Fetcher& fetcher) {
  const auto take = [&](auto height) FUSELET_LAMBDA {
    for (; rows >= height; rows -= height, from += height * row_stride, to += height * width) {
      fetcher.take_turn();
      multiply_tile<height, width>(from, row_stride, depth_stride, panel, depth, kept, to);
    }
  };
  take(Number<tile_rows>{});
  take(Number<4>{});
  take(Number<2>{});
  take(Number<1>{});
}

/// The keys and values from `first` on, as dense floats.
struct Chunk {
  Index first;
  Index end;
  float* keys;
  float* values;
};

template <bool are_halves>
void copy_rows(const Byte* from, Index stride, Index rows, Index size, float* to) {
  for (Index row = 0; row < rows; ++row, from += stride, to += size) {
    for_vectors(size, [&](Index at, Index count) FUSELET_LAMBDA {
      store_words(to + at, load_features<are_halves>(from, at, count), count);
    });
  }
}

using Four = Vector<float, 16>;

FUSELET_INLINE void transpose(Four (&rows)[4]) {
  FUSELET_UNROLL
  for (int round = 0; round < 2; ++round) {
    const Four old[] = {rows[0], rows[1], rows[2], rows[3]};
    FUSELET_UNROLL
    for (int r = 0; r < 2; ++r) {
      rows[2 * r] = pick_lanes<0, 4, 1, 5>(old[r], old[r + 2]);
      rows[2 * r + 1] = pick_lanes<2, 6, 3, 7>(old[r], old[r + 2]);
    }
  }
}

/// Copies four rows of `size` floats into four columns, or back. `row(r, i)` and `column(r, i)` are
/// the places of element i of row r.
template <bool to_columns, class Row, class Column>
FUSELET_INLINE void exchange_four(Index size, const Row& row, const Column& column) {
  Index i = 0;
  for (; i + 4 <= size; i += 4) {
    Four square[4];
    FUSELET_UNROLL
    for (int r = 0; r < 4; ++r)
      square[r] = to_columns ? load<Four>(row(r, i)) : load<Four>(column(0, i + r));
    transpose(square);
    FUSELET_UNROLL
    for (int r = 0; r < 4; ++r) {
      if constexpr (to_columns) {
        store(column(0, i + r), square[r]);
      } else {
        store(row(r, i), square[r]);
      }
    }
  }
  for (Index rest = i * 4; rest < size * 4; ++rest) {
    if constexpr (to_columns) {
      store(column(rest % 4, rest / 4), load<float>(row(rest % 4, rest / 4)));
    } else {
      store(row(rest % 4, rest / 4), load<float>(column(rest % 4, rest / 4)));
    }
  }
}

/// The queries of `width` vectors, and their softmax so far. Spare lanes repeat the last query.
template <int width>
class QueryTile {
 public:
  static constexpr Index capacity = width * lanes;

  /// `memory` is for `size + value_size` rows of `width` vectors.
  void start(const AttentionHead& head, const Query* queries, Index count, F32* memory) {
    queries_ = queries;
    count_ = count;
    transposed_ = memory;
    totals_ = memory + head.size * width;
    for (Index lane = 0; lane < capacity; lane += 4) {
      exchange_four<true>(
          head.size,
          [&](Index r, Index i) { return queries[lesser(lane + r, count - 1)].data + i * 4; },
          [&](Index r, Index i) {
            return reinterpret_cast<float*>(transposed_) + i * capacity + lane + r;
          });
    }
    for (Index i = 0; i < head.size * width; ++i) transposed_[i] *= head.scale;
    for (Index i = 0; i < head.value_size * width; ++i) totals_[i] = F32{};
    first = shared_end_ = __INT32_MAX__;
    end = shared_first_ = 0;
    has_bias_ = false;
    for (Index lane = 0; lane < capacity; ++lane) {
      const Query& query = queries[lesser(lane, count - 1)];
      firsts_[lane / lanes][lane % lanes] = static_cast<std::int32_t>(query.first);
      ends_[lane / lanes][lane % lanes] = static_cast<std::int32_t>(query.end);
      maxima_[lane / lanes][lane % lanes] = query.sink;

      shared_first_ = greater(shared_first_, query.first);
      shared_end_ = lesser(shared_end_, query.end);
      if (query.first < query.end) first = lesser(first, query.first);
      if (query.first < query.end) end = greater(end, query.end);
      has_bias_ = has_bias_ || query.bias != nullptr;
    }
    for (int v = 0; v < width; ++v) {
      const F32 sinks = maxima_[v];
      maxima_[v] = V::max(splat(lowest_score), sinks);
      sums_[v] = exp_of_negative(sinks - maxima_[v]);
    }
  }

  void add(const AttentionHead& head, const Chunk& chunk, Fetcher& fetcher) {
    const Index from = greater(first, chunk.first);
    const Index count = lesser(end, chunk.end) - from;
    if (count <= 0) return;
    F32 scores[chunk_keys][width];
    multiply_rows<width>(chunk.keys + (from - chunk.first) * head.size, count, head.size, 1,
                         transposed_, head.size, nullptr, scores[0], fetcher);
    adjust(head, scores, from, count);
    F32 kept[width];
    exponentiate(scores, count, kept);
    multiply_rows<width>(chunk.values + (from - chunk.first) * head.value_size, head.value_size, 1,
                         head.value_size, scores[0], count, kept, totals_, fetcher);
  }

  void finish(const AttentionHead& head) {
    for (int v = 0; v < width; ++v) {
      const F32 shares = 1 / sums_[v];
      const I32 is_zero = gives_zeros(head, sums_[v]);
      for (Index i = v; i < head.value_size * width; i += width)
        totals_[i] = is_zero ? F32{} : totals_[i] * shares;
    }
    for (Index lane = 0; lane < count_; lane += 4) {
      exchange_four<false>(
          head.value_size,
          [&](Index r, Index i) { return queries_[lesser(lane + r, count_ - 1)].output + i * 4; },
          [&](Index r, Index i) {
            return reinterpret_cast<float*>(totals_) + i * capacity + lane + r;
          });
    }
  }

  /// The keys that any of its queries sees.
  Index first;
  Index end;

 private:
  /// Applies the cap, the bias and the queries' ranges.
  void adjust(const AttentionHead& head, F32 (*scores)[width], Index from, Index count) const {
    for (Index i = 0; head.cap > 0 && i < count * width; ++i)
      scores[i / width][i % width] = capped(scores[i / width][i % width], head.cap);
    for (Index lane = 0; has_bias_ && lane < lesser((count_ + 3) / 4 * 4, capacity); ++lane) {
      const Byte* bias = queries_[lesser(lane, count_ - 1)].bias;
      float* to = reinterpret_cast<float*>(scores) + lane;
      for (Index i = 0; bias != nullptr && i < count; ++i)
        to[i * capacity] += load<float>(bias + (from + i) * 4);
    }
    if (from >= shared_first_ && from + count <= shared_end_) return;
    for (Index i = 0; i < count; ++i) {
      const auto key = static_cast<std::int32_t>(from + i);
      for (int v = 0; v < width; ++v)
        scores[i][v] =
            key >= firsts_[v] && key < ends_[v] ? scores[i][v] : splat(-__builtin_inff());
    }
  }

  /// `kept` becomes the factor by which a higher maximum shrinks what has been summed so far.
  void exponentiate(F32 (*scores)[width], Index count, F32* kept) {
    F32 maxima[width];
    F32 sums[width] = {};
    FUSELET_UNROLL
    for (int v = 0; v < width; ++v) maxima[v] = maxima_[v];
    for (Index i = 0; i < count; ++i) {
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) maxima[v] = V::max(maxima[v], scores[i][v]);
    }
    for (Index i = 0; i < count; ++i) {
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v)
        sums[v] += scores[i][v] = exp_of_negative(scores[i][v] - maxima[v]);
    }
    FUSELET_UNROLL
    for (int v = 0; v < width; ++v) {
      kept[v] = exp_of_negative(maxima_[v] - maxima[v]);
      sums_[v] = V::fma(sums_[v], kept[v], sums[v]);
      maxima_[v] = maxima[v];
    }
  }

  const Query* queries_;
  Index count_;
  /// A row for each feature: of the scaled queries, and of the weighted values.
  F32* transposed_;
  F32* totals_;
  /// The keys that all of its queries see.
  Index shared_first_;
  Index shared_end_;
  bool has_bias_;
  I32 firsts_[width];
  I32 ends_[width];
  F32 maxima_[width];
  F32 sums_[width];
};

template <int width>
void attend_in_tiles(const AttentionHead& head, const Query* queries, Index count, Byte* scratch) {
  constexpr Index capacity = QueryTile<width>::capacity;
  QueryTile<width> tiles[width == widest_tile ? most_queries / capacity : 1];
  const Index used = (count + capacity - 1) / capacity;
  auto* memory = reinterpret_cast<F32*>(scratch);
  Index first = __INT32_MAX__;
  Index end = 0;
  for (Index i = 0; i < used; ++i, memory += (head.size + head.value_size) * width) {
    tiles[i].start(head, queries + i * capacity, lesser(count - i * capacity, capacity), memory);
    first = lesser(first, tiles[i].first);
    end = greater(end, tiles[i].end);
  }
  auto* const keys = reinterpret_cast<float*>(memory);
  const auto copy = head.are_halves ? copy_rows<true> : copy_rows<false>;
  for (; first < end; first += chunk_keys) {
    const Chunk chunk{first, lesser(first + chunk_keys, end), keys, keys + chunk_keys * head.size};
    copy(head.keys + first * head.key_stride, head.key_stride, chunk.end - first, head.size,
         chunk.keys);
    copy(head.values + first * head.value_stride, head.value_stride, chunk.end - first,
         head.value_size, chunk.values);
    Fetcher fetcher{head, chunk.end, lesser(chunk.end + chunk_keys, end), (used + 3) / used};
    for (Index i = 0; i < used; ++i) tiles[i].add(head, chunk, fetcher);
  }
  for (Index i = 0; i < used; ++i) tiles[i].finish(head);
}

void attend_to_all(const AttentionHead& head, const Query* queries, Index count, Byte* scratch) {
  const Index vectors = lesser<Index>((count + lanes - 1) / lanes, widest_tile);
  repeat<widest_tile>([&](auto i) FUSELET_LAMBDA {
    if (vectors == i + 1) attend_in_tiles<i + 1>(head, queries, count, scratch);
  });
}

/// Floats of this magnitude are so far apart that such a key has no weight beside any greater one.
constexpr float hiding_bias = -1e30F;

void trim_bias(Query& query) {
  const Byte* const bias = query.bias;
  const auto hides = [&](Index key)
                         FUSELET_LAMBDA { return load<float>(bias + key * 4) <= hiding_bias; };
  constexpr Index stride = 4 * lanes;
  const auto all_hide = [&](Index key) FUSELET_LAMBDA {
    I32 shown{};
    FUSELET_UNROLL
    for (Index at = key; at < key + stride; at += lanes)
      shown |= ~(load<F32>(bias + at * 4) <= hiding_bias);
    return !any_lane(shown);
  };
  Index first = query.first;
  Index end = query.end;
  while (first + stride <= end && all_hide(first)) first += stride;
  while (first < end && hides(first)) ++first;
  if (first >= end) return;
  while (end - stride > first && all_hide(end - stride)) end -= stride;
  while (hides(end - 1)) --end;
  I32 magnitudes{};
  for_vectors(end - first, [&](Index at, Index count) FUSELET_LAMBDA {
    magnitudes |= bits<I32>(abs(load_words(bias + (first + at) * 4, count)));
  });
  query.first = first;
  query.end = end;
  if (!any_lane(magnitudes)) query.bias = nullptr;
}

}  // namespace

void add_attention(Kernels& table) {
  table.attention.attend_to_all = attend_to_all;
  table.attention.trim_bias = trim_bias;
}

}  // namespace fuselet::kernels::FUSELET_TIER
