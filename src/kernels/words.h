// The kinds of 32-bit word that products multiply. `add` takes a whole vector of words of each
// operand. `add_by_lane` takes one word of the input, in `parts` instructions, and exists only
// where the processor has those.
#pragma once

#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {

/// How a vector of weights lies in a panel.
struct WholeWeights {
  static constexpr Index weight_bytes = vector_bytes;
  template <class Sums>
  FUSELET_INLINE static Sums load_weights(const Byte* from) {
    return load<Sums>(from);
  }
};

struct Floats : WholeWeights {
  using Sums = F32;
  static constexpr bool is_integer = false;
  static constexpr int temporaries = vector_bytes == 16 ? 1 : 0;
  static constexpr int parts = 1;
  FUSELET_INLINE static F32 add(F32 sums, F32 input, F32 weights) {
    return V::fma(input, weights, sums);
  }
  template <int lane, int part, class Simd = V>
  FUSELET_INLINE static void add_by_lane(F32& sums, F32 input, F32 weights) {
    Simd::template fma_by_lane<lane>(sums, input, weights);
  }
};

struct Pairs : WholeWeights {
  using Sums = I32;
  static constexpr bool is_integer = true;
  using Weight = std::int16_t;
  static constexpr int temporaries = V::pair_temporaries;
  static constexpr int parts = 2;
  FUSELET_INLINE static I32 add(I32 sums, I32 input, I32 weights) {
    return V::dot_pairs(sums, input, weights);
  }
  template <int lane, int part, class Simd = V>
  FUSELET_INLINE static void add_by_lane(I32& sums, I32 input, I32 weights) {
    Simd::template dot_half_by_lane<lane, part>(sums, input, weights);
  }
};

struct PairsOfBytes : Pairs {
  static constexpr Index weight_bytes = vector_bytes / 2;
  template <class Sums>
  FUSELET_INLINE static Sums load_weights(const Byte* from) {
    return bits<Sums>(V::widen_signed(load<Vector<std::int8_t, weight_bytes>>(from)));
  }
};

struct Quads : WholeWeights {
  using Sums = I32;
  static constexpr bool is_integer = true;
  using Weight = std::int8_t;
  static constexpr int temporaries = 0;
  static constexpr int parts = 1;
  FUSELET_INLINE static I32 add(I32 sums, I32 input, I32 weights) {
    return V::signed_quads ? V::dot_signed_quads(sums, input, weights)
                           : V::dot_quads(sums, input, weights);
  }
  template <int lane, int part, class Simd = V>
  FUSELET_INLINE static void add_by_lane(I32& sums, I32 input, I32 weights) {
    Simd::template dot_quads_by_lane<lane>(sums, input, weights);
  }
};

template <class Simd>
struct SmallQuads : Quads {
  static constexpr int temporaries = Simd::pair_temporaries + 1;
  FUSELET_INLINE static I32 add(I32 sums, I32 input, I32 weights) {
    return Simd::dot_small_quads(sums, input, weights);
  }
};

struct Bfloats : WholeWeights {
  using Sums = F32;
  static constexpr bool is_integer = false;
  static constexpr int temporaries = 0;
  FUSELET_INLINE static F32 add(F32 sums, F32 input, F32 weights) {
    return V::dot_bfloats(sums, input, weights);
  }
};

}  // namespace fuselet::kernels::FUSELET_TIER
