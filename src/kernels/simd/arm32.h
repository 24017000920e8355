// The SIMD layer on 32-bit Arm with NEON. Its products are not fused with their sums, which every
// core since the Cortex-A8 can do.
#pragma once

#include <arm_neon.h>

#include "kernels/simd/portable.h"

namespace fuselet::kernels::FUSELET_TIER {

struct Native : Portable {
  static constexpr int pair_temporaries = 0;
  static constexpr bool planar_pairs = true;
  static constexpr bool passes_any_nan = true;

  template <class T>
  FUSELET_INLINE static void keep_in_register(T& value) {
    asm("" : "+w"(value));
  }

  /// One word or four, with zeros after them.
  template <int words, class T>
  FUSELET_INLINE static T load_first(const Byte* from) {
    return words == lanes ? load<T>(from) : bits<T>(I32{load<std::int32_t>(from)});
  }

  FUSELET_INLINE static I32 widen(Vector<std::uint8_t, lanes> bytes) {
    const uint8x8_t low = vreinterpret_u8_u32(vdup_n_u32(bits<std::uint32_t>(bytes)));
    return bits<I32>(vmovl_u16(vget_low_u16(vmovl_u8(low))));
  }
  FUSELET_INLINE static U16 widen(Vector<std::uint8_t, lanes * 2> bytes) {
    return bits<U16>(vmovl_u8(bits<uint8x8_t>(bytes)));
  }
  FUSELET_INLINE static I16 widen_signed(Vector<std::int8_t, lanes * 2> bytes) {
    return bits<I16>(vmovl_s8(bits<int8x8_t>(bytes)));
  }

  FUSELET_INLINE static F32 fma(F32 a, F32 b, F32 c) {
    return bits<F32>(vmlaq_f32(floats(c), floats(a), floats(b)));
  }
  FUSELET_INLINE static F32 min(F32 a, F32 b) { return bits<F32>(vminq_f32(floats(a), floats(b))); }
  FUSELET_INLINE static F32 max(F32 a, F32 b) { return bits<F32>(vmaxq_f32(floats(a), floats(b))); }

  FUSELET_INLINE static I32 arrange_pairs(I32 words) {
    return bits<I32>(
        shuffle<8, [](int i) { return i % 4 * 2 + i / 4; }>(bits<I16>(words), bits<I16>(words)));
  }
  /// The products of the first or the second elements alone.
  template <int element>
  FUSELET_INLINE static I32 dot_half(I32 sums, I32 a, I32 b) {
    return bits<I32>(vmlal_s16(integers(sums), half_of<element>(a), half_of<element>(b)));
  }
  FUSELET_INLINE static I32 dot_pairs(I32 sums, I32 a, I32 b) {
    return dot_half<1>(dot_half<0>(sums, a, b), a, b);
  }

  /// Each word of `weights` with word `lane` of `input`.
  template <int lane>
  FUSELET_INLINE static void fma_by_lane(F32& sums, F32 input, F32 weights) {
    if constexpr (lane < 2) {
      asm volatile("vmla.f32 %q0, %q1, %e2[%c3]"
                   : "+w"(sums)
                   : "w"(weights), "t"(input), "i"(lane));
    } else {
      asm volatile("vmla.f32 %q0, %q1, %f2[%c3]"
                   : "+w"(sums)
                   : "w"(weights), "t"(input), "i"(lane - 2));
    }
  }
  /// Only `weights` is arranged.
  template <int lane, int element>
  FUSELET_INLINE static void dot_half_by_lane(I32& sums, I32 input, I32 weights) {
    sums = bits<I32>(vmlal_lane_s16(integers(sums), half_of<element>(weights),
                                    half_of<lane / 2>(input), lane % 2 * 2 + element));
  }

  FUSELET_INLINE static U8 narrow(I32 a, I32 b, I32 c, I32 d, const Narrowing& to) {
    const auto eight = [&](I32 low, I32 high) FUSELET_LAMBDA {
      const int16x8_t shorts = vcombine_s16(vqmovn_s32(integers(low)), vqmovn_s32(integers(high)));
      return vqmovun_s16(vqaddq_s16(shorts, bits<int16x8_t>(to.zero_point)));
    };
    return lesser(greater(bits<U8>(vcombine_u8(eight(a, b), eight(c, d))), to.min), to.max) ^
           to.flip;
  }

  // A table lookup gives 0 for an index beyond the table, as every byte of -1 becomes.
  FUSELET_INLINE static U8 permute_sixteens(U8 from, U8 indices) {
    const auto table = bits<uint8x8x2_t>(from);
    const auto both = bits<uint8x16_t>(indices);
    return bits<U8>(
        vcombine_u8(vtbl2_u8(table, vget_low_u8(both)), vtbl2_u8(table, vget_high_u8(both))));
  }
  FUSELET_INLINE static Vector<std::int8_t> permute(Vector<std::int8_t> from,
                                                    Vector<std::int8_t> indices) {
    return bits<Vector<std::int8_t>>(permute_sixteens(bits<U8>(from), bits<U8>(indices)));
  }
  FUSELET_INLINE static I32 permute(I32 from, I32 indices) {
    return bits<I32>(
        permute_sixteens(bits<U8>(from), bits<U8>(bits<U32>(indices) * 0x04040404U + 0x03020100U)));
  }

 private:
  FUSELET_INLINE static float32x4_t floats(F32 x) { return bits<float32x4_t>(x); }
  FUSELET_INLINE static int32x4_t integers(I32 x) { return bits<int32x4_t>(x); }
  template <int half>
  FUSELET_INLINE static int16x4_t half_of(I32 x) {
    return half == 0 ? vget_low_s16(bits<int16x8_t>(x)) : vget_high_s16(bits<int16x8_t>(x));
  }
};

}  // namespace fuselet::kernels::FUSELET_TIER
