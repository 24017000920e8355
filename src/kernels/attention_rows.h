// What the attention kernels for many queries and for few share.
#pragma once

#include "kernels/attention.h"
#include "kernels/simd/math.h"

namespace fuselet::kernels::FUSELET_TIER {

/// Where a running maximum starts. It is finite, so that a hidden key's score less it is not NaN.
inline constexpr float lowest_score = -__FLT_MAX__;

/// Up to a vector of a key or a value, from element `at`.
template <bool are_halves>
FUSELET_INLINE F32 load_features(const Byte* row, Index at, Index count) {
  if (!are_halves) return load_words(row + at * 4, count);
  return V::widen_halves(bits<Shorts>(load_bytes<lanes * 2>(row + at * 2, count * 2)));
}

FUSELET_INLINE F32 capped(F32 scores, float cap) { return tanh(scores * (1 / cap)) * cap; }

/// By the sums of the queries' weights, of which only NaN is not at least 0.
FUSELET_INLINE I32 gives_zeros(const AttentionHead& head, F32 sums) {
  return (head.zeros_if_empty ? sums == 0 : I32{}) | (head.zeros_if_nan ? ~(sums >= 0) : I32{});
}

}  // namespace fuselet::kernels::FUSELET_TIER
