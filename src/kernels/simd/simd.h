// The SIMD layer as kernels use it. An instruction set joins with a `Native` struct that derives
// from `Portable` and hides the operations that it does better.
#pragma once

#include "kernels/simd/portable.h"

#if defined(__x86_64__) && !defined(FUSELET_EMULATED)
#include "kernels/simd/x86.h"
#elif FUSELET_BY_LANE && defined(__arm__)
#include "kernels/simd/arm32.h"
#elif FUSELET_BY_LANE
#include "kernels/simd/arm.h"
#else
namespace fuselet::kernels::FUSELET_TIER {
using Native = Portable;
}
#endif

namespace fuselet::kernels::FUSELET_TIER {

using V = Native;

/// Whether to move `count` elements as a whole vector. With masks, a branch is not worth it.
FUSELET_INLINE bool is_whole(Index count, Index width) {
  return (!V::has_masks || __builtin_constant_p(count >= width)) && count >= width;
}

// These take any count that is not negative, and move at most one vector. Loads fill it with zeros.

FUSELET_INLINE F32 load_words(const void* from, Index count) {
  return is_whole(count, lanes) ? load<F32>(from) : V::load_few_words(from, count);
}

FUSELET_INLINE void store_words(void* to, F32 value, Index count) {
  is_whole(count, lanes) ? store(to, value) : V::store_few_words(to, value, count);
}

template <int width = vector_bytes>
FUSELET_INLINE Vector<std::uint8_t, width> load_bytes(const void* from, Index count) {
  return count >= width ? load<Vector<std::uint8_t, width>>(from)
                        : part_of<0, width>(V::load_few_bytes(from, count));
}

/// Stores up to `width` bytes of `value`, from its byte `first`.
template <int first = 0, int width = vector_bytes>
FUSELET_INLINE void store_bytes(void* to, U8 value, Index count) {
  const auto part = part_of<first / 4, width / 4>(bits<I32>(value));
  is_whole(count, width) ? store(to, part) : V::store_few_bytes(to, part, count);
}

/// Up to `lanes` bytes, flipped, each in a word.
FUSELET_INLINE I32 load_widened(const void* from, Index count, int flip) {
  return V::widen(load_bytes<lanes>(from, count)) ^ flip;
}

/// NaN passes through.
FUSELET_INLINE F32 clamp(F32 x, F32 min, F32 max) { return V::min(max, V::max(min, x)); }

/// Folds all lanes into one, in an order that depends on the width alone.
template <int width = lanes, class T, class Combine>
FUSELET_INLINE auto fold_lanes(T x, const Combine& combine) {
  if constexpr (width == 1) {
    return x[0];
  } else {
    const T upper = shuffle<lanes, [](int i) { return i ^ (width / 2); }>(x, x);
    return fold_lanes<width / 2>(combine(x, upper), combine);
  }
}

FUSELET_INLINE bool any_lane(I32 flags) {
  return fold_lanes(flags, [](I32 a, I32 b) FUSELET_LAMBDA { return a | b; }) != 0;
}

template <class T>
FUSELET_INLINE auto sum_of_lanes(T x) {
  return fold_lanes(x, [](T a, T b) FUSELET_LAMBDA { return wrapping_add(a, b); });
}

}  // namespace fuselet::kernels::FUSELET_TIER
