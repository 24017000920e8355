// The vector types of the tier that is being compiled. The build defines
//
//   FUSELET_TIER          its namespace,
//   FUSELET_VECTOR_BYTES  the width of a vector,
//   FUSELET_REGISTERS     how many there are,
//   FUSELET_QUADS         1 if it multiplies four bytes into a word,
//   FUSELET_BY_LANE       1 if it multiplies by one lane of a register, as NEON does,
//   FUSELET_EMULATED      only in tests, which run a tier's kernels on portable operations.
//
// Code that is compiled per tier must not call inline functions from outside its namespace, the
// standard library's included: the linker may keep this tier's copy for everyone.
#pragma once

#include <type_traits>
#include "kernels/kernels.h"

// Where speed does not count, unrolled tiles would only take long to compile.
#if defined(FUSELET_EMULATED) || defined(__SANITIZE_ADDRESS__)
#define FUSELET_INLINE inline
#define FUSELET_LAMBDA
#define FUSELET_UNROLL
#else
#define FUSELET_INLINE [[gnu::always_inline]] inline
#define FUSELET_LAMBDA __attribute__((always_inline))
/// A tile stays in registers only if every loop over it is unrolled.
#define FUSELET_UNROLL _Pragma("GCC unroll 32")
#endif

namespace fuselet::kernels::FUSELET_TIER {

inline constexpr Index vector_bytes = FUSELET_VECTOR_BYTES;
inline constexpr Index lanes = vector_bytes / 4;
inline constexpr Index line_bytes = 64;
inline constexpr int registers = FUSELET_REGISTERS;
/// Vectors of channels in a depthwise tile. Where registers are many and narrow, two share the work
/// on addresses and bounds.
inline constexpr int depthwise_vectors = vector_bytes == 16 && registers == 32 ? 2 : 1;

template <class T, int bytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(bytes)));  // NOLINT(modernize-use-using)
};
template <class T, int bytes = vector_bytes>
using Vector = typename VectorOf<T, bytes>::Type;

using F32 = Vector<float>;
using I32 = Vector<std::int32_t>;
using U32 = Vector<std::uint32_t>;
using I16 = Vector<std::int16_t>;
using U16 = Vector<std::uint16_t>;
using U8 = Vector<std::uint8_t>;
/// 16 bits for each lane of words.
using Shorts = Vector<std::uint16_t, vector_bytes / 2>;

template <class To, class From>
FUSELET_INLINE To bits(From from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
FUSELET_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof(T));
  return value;
}

template <class T>
FUSELET_INLINE void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof(T));
}

/// Hides where a pointer came from. The compiler would otherwise work out every address of a tile
/// in advance, and spill them all.
template <class T>
FUSELET_INLINE T* opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// Subtracting zero keeps the sign of a negative zero, and so compiles to nothing.
FUSELET_INLINE F32 splat(float value) { return value - F32{}; }
FUSELET_INLINE I32 splat(std::int32_t value) { return value - I32{}; }
FUSELET_INLINE U8 splat_byte(int value) { return static_cast<std::uint8_t>(value) - U8{}; }
FUSELET_INLINE F32 to_float(I32 value) { return __builtin_convertvector(value, F32); }

FUSELET_INLINE F32 wrapping_add(F32 a, F32 b) { return a + b; }
FUSELET_INLINE I32 wrapping_add(I32 a, I32 b) { return bits<I32>(bits<U32>(a) + bits<U32>(b)); }

FUSELET_INLINE I32 lane_numbers() {
  I32 numbers{};
  FUSELET_UNROLL
  for (int i = 0; i < lanes; ++i) numbers[i] = i;
  return numbers;
}

/// `b` if either is NaN. For scalars and vectors alike.
template <class T>
FUSELET_INLINE constexpr T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
FUSELET_INLINE constexpr T greater(T a, T b) {
  return a > b ? a : b;
}

template <int value>
struct Number {
  constexpr operator int() const { return value; }  // NOLINT(google-explicit-constructor)
};

/// Calls `body` with each `Number` below `count`.
template <int count, class Body>
FUSELET_INLINE void repeat(const Body& body) {
  if constexpr (count > 0) {
    repeat<count - 1>(body);
    body(Number<count - 1>{});
  }
}

/// Calls `body(first, count)` for the whole vectors of `total` elements, and then for the rest.
/// In the first calls the compiler knows `count`.
template <Index width = lanes, class Body>
FUSELET_INLINE void for_vectors(Index total, const Body& body) {
  Index first = 0;
  for (; first + width <= total; first += width) body(first, width);
  if (first < total) body(first, total - first);
}

/// Covers `total` elements with `body(first, count, vectors)`, which takes `most` whole vectors
/// while it can.
template <int most, class Body>
FUSELET_INLINE void for_vector_groups(Index total, const Body& body) {
  Index first = 0;
  for (; first + most * lanes <= total; first += most * lanes)
    body(first, most * lanes, Number<most>{});
  for (; first < total; first += lanes) {
    body(first, most > 1 ? lesser(total - first, lanes) : total - first, Number<1>{});
    if (most == 1) break;
  }
}

/// The lanes `picked` of `a` followed by `b`.
template <int... picked, class V>
FUSELET_INLINE auto pick_lanes(V a, V b) {
#if __has_builtin(__builtin_shufflevector)
  return __builtin_shufflevector(a, b, picked...);
#else
  // GCC 11 shuffles only into a vector as wide as its sources.
  using Result = Vector<std::remove_reference_t<decltype(a[0])>, sizeof...(picked) * sizeof(a[0])>;
  Result result;
  if constexpr (sizeof(Result) <= sizeof(V)) {
    const V front = __builtin_shuffle(a, b, decltype(a < b){picked...});
    __builtin_memcpy(&result, &front, sizeof result);
  } else {
    const V both[] = {a, b};
    __builtin_memcpy(&result, both, sizeof result);
    result = __builtin_shuffle(result, decltype(result < result){picked...});
  }
  return result;
#endif
}

/// Lane i of the result is lane `pick(i)` of `a` followed by `b`.
template <int count, auto pick, int... picked, class V>
FUSELET_INLINE auto shuffle(V a, V b) {
  if constexpr (sizeof...(picked) == count) {
    return pick_lanes<picked...>(a, b);
  } else {
    return shuffle<count, pick, picked..., pick(sizeof...(picked))>(a, b);
  }
}

/// For `shuffle`: picks from two vectors of `count` lanes in turn, within each `side` lanes, and
/// from the lower or upper `half` of those.
template <int side, int half, int count>
constexpr int interleaving(int lane) {
  return lane / side * side + half * side / 2 + lane % side / 2 + lane % 2 * count;
}

/// `count` lanes from lane `first`.
template <int first, int count, class V>
FUSELET_INLINE auto part_of(V whole) {
  return shuffle<count, [](int i) { return first + i; }>(whole, whole);
}

}  // namespace fuselet::kernels::FUSELET_TIER
