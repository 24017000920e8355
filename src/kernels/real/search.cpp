// The position of an extreme. Elements become integer keys, of which the greatest wins.
#include "kernels/families.h"
#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

constexpr std::int32_t lowest_key = -0x7fffffff - 1;

template <Searched type>
struct Keys {
  static constexpr Index size = type == Searched::floats || type == Searched::int32 ? 4 : 1;

  /// `flip` is -1 where the least is sought.
  FUSELET_INLINE static I32 of(I32 words, int flip) {
    if (type != Searched::floats) return words ^ (flip ^ (type == Searched::int8 ? 0x80 : 0));
    const I32 magnitude = words & 0x7fffffff;
    const I32 sign = (words >> 31) ^ flip;
    return magnitude > 0x7f800000 ? splat(0x7fffffff) : (magnitude ^ sign) - sign;
  }
  FUSELET_INLINE static I32 neighbours(const Byte* from, Index count) {
    return size == 4 ? bits<I32>(load_words(from, count)) : load_widened(from, count, 0);
  }
  FUSELET_INLINE static I32 apart(const Byte* from, Index stride, Index count) {
    I32 words{};
    FUSELET_UNROLL
    for (int i = 0; i < lanes; ++i) {
      const Byte* at = from + lesser<Index>(i, count - 1) * stride;
      words[i] = size == 4 ? load<std::int32_t>(at) : load<std::uint8_t>(at);
    }
    return words;
  }
};

FUSELET_INLINE std::int32_t greatest_lane(I32 x) {
  return fold_lanes(x, [](I32 a, I32 b) FUSELET_LAMBDA { return greater(a, b); });
}

/// Vectors run along one list. It finds the chunk with the best key, and then looks only in that.
template <class Key>
FUSELET_INLINE Index search_along(const Search& search, const Byte* list) {
  constexpr Index chunk = 512;
  const int flip = search.least ? -1 : 0;
  const auto for_keys = [&](Index first, const auto& body) FUSELET_LAMBDA {
    const Index count = lesser(chunk, search.length - first);
    for (Index at = first; at < first + count; at += lanes) {
      // The last vector overlaps the one before it.
      const Index start = lesser(at, search.length - lanes);
      body(Key::of(Key::neighbours(list + start * Key::size, lanes), flip), start);
    }
  };
  std::int32_t best = lowest_key;
  Index best_chunk = 0;
  for (Index first = 0; first < search.length; first += chunk) {
    I32 keys = splat(lowest_key);
    for_keys(first, [&](I32 some, Index) FUSELET_LAMBDA { keys = greater(keys, some); });
    const std::int32_t key = greatest_lane(keys);
    if (key > best || (key == best && search.last_of_equals)) best_chunk = first;
    best = greater(best, key);
  }
  // With all bits flipped, the earliest index is the greatest.
  const int earlier = search.last_of_equals ? 0 : -1;
  I32 hits = splat(lowest_key);
  for_keys(best_chunk, [&](I32 some, Index start) FUSELET_LAMBDA {
    hits =
        greater(hits, some == best ? (lane_numbers() + static_cast<int>(start)) ^ earlier : hits);
  });
  return greatest_lane(hits) ^ earlier;
}

/// Each lane has a list of its own.
template <class Key, bool are_neighbours>
void search_across(const Search& args) {
  const Search search = args;
  constexpr Index block = 64 * lanes;
  const int flip = search.least ? -1 : 0;
  const int ties = search.last_of_equals ? -1 : 0;
  I32 best[block / lanes];
  I32 places[block / lanes];
  for (Index first = 0; first < search.count; first += block) {
    const Index count = lesser(block, search.count - first);
    for (Index v = 0; v * lanes < count; ++v) {
      best[v] = splat(lowest_key);
      places[v] = I32{};
    }
    for (Index i = 0; i < search.length; ++i) {
      const Byte* row = search.from + first * search.list_stride + i * search.element_stride;
      for_vectors(count, [&](Index at, Index some) FUSELET_LAMBDA {
        const I32 keys = Key::of(
            are_neighbours ? Key::neighbours(row + at * Key::size, some)
                           : Key::apart(row + at * search.list_stride, search.list_stride, some),
            flip);
        I32& own = best[at / lanes];
        places[at / lanes] = ((keys > own) | ((keys == own) & ties)) != 0
                                 ? splat(static_cast<int>(i))
                                 : places[at / lanes];
        own = greater(own, keys);
      });
    }
    for (Index i = 0; i < count; ++i)
      search.to[first + i] = load<std::int32_t>(reinterpret_cast<const Byte*>(places) + i * 4);
  }
}

template <Searched type>
void search_lists(const Search& args) {
  using Key = Keys<type>;
  const Search search = args;
  if (search.list_stride == Key::size) return search_across<Key, true>(search);
  if (search.length < greater<Index>(lanes, 12)) return search_across<Key, false>(search);
  for (Index i = 0; i < search.count; ++i)
    search.to[i] = search_along<Key>(search, search.from + i * search.list_stride);
}

}  // namespace

void add_searches(Kernels& table) {
  repeat<static_cast<int>(Searched::count)>(
      [&](auto type) { table.search[type] = search_lists<static_cast<Searched>(int{type})>; });
}

}  // namespace fuselet::kernels::FUSELET_TIER
