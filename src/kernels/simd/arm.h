// The SIMD layer on AArch64.
#pragma once

#include <arm_neon.h>

#include "kernels/simd/portable.h"

namespace fuselet::kernels::FUSELET_TIER {

struct Native : Portable {
  static constexpr int pair_temporaries = 0;
  static constexpr bool planar_pairs = true;
  static constexpr bool signed_quads = true;
  static constexpr bool passes_any_nan = true;

  template <class T>
  FUSELET_INLINE static void keep_in_register(T& value) {
    asm("" : "+w"(value));
  }

  /// One, two or four words, and zeros after them. Volatile, or the compiler might load too early.
  template <int words, class T>
  FUSELET_INLINE static T load_first(const Byte* from) {
    if constexpr (words == lanes) return load<T>(from);
    T value;
    if constexpr (words == 1)
      asm volatile("ldr %s0, %1"
                   : "=w"(value)
                   : "m"(*reinterpret_cast<const std::uint32_t*>(from)));
    if constexpr (words == 2)
      asm volatile("ldr %d0, %1"
                   : "=w"(value)
                   : "m"(*reinterpret_cast<const std::uint64_t*>(from)));
    return value;
  }

  /// Gathers the bytes in general registers. Going through memory would stall the load.
  FUSELET_INLINE static U8 load_few_bytes(const void* from, Index count) {
    const auto* bytes = static_cast<const std::uint8_t*>(from);
    const std::uint8_t* rest = bytes + (count & 8);
    std::uint64_t part = (count & 1) != 0 ? rest[count & 6] : 0;
    if ((count & 2) != 0) part = part << 16 | load<std::uint16_t>(rest + (count & 4));
    if ((count & 4) != 0) part = part << 32 | load<std::uint32_t>(rest);
    using Halves = Vector<std::uint64_t>;
    return bits<U8>((count & 8) != 0 ? Halves{load<std::uint64_t>(bytes), part} : Halves{part, 0});
  }
  FUSELET_INLINE static F32 load_few_words(const void* from, Index count) {
    const auto* bytes = static_cast<const Byte*>(from);
    if (count < 2) return count == 1 ? load_first<1, F32>(bytes) : F32{};
    F32 value = load_first<2, F32>(bytes);
    if (count == 3) value[2] = load<float>(bytes + 8);
    return value;
  }
  FUSELET_INLINE static void store_few_words(void* to, F32 value, Index count) {
    auto* bytes = static_cast<Byte*>(to);
    if (count == 1) store(bytes, value[0]);
    if (count >= 2) store(bytes, part_of<0, 2>(value));
    if (count == 3) store(bytes + 8, value[2]);
  }

  FUSELET_INLINE static I32 widen(Vector<std::uint8_t, lanes> bytes) {
    const uint8x8_t low = vreinterpret_u8_u32(vdup_n_u32(bits<std::uint32_t>(bytes)));
    return bits<I32>(vmovl_u16(vget_low_u16(vmovl_u8(low))));
  }
  FUSELET_INLINE static U16 widen(Vector<std::uint8_t, lanes * 2> bytes) { return vmovl_u8(bytes); }
  FUSELET_INLINE static I16 widen_signed(Vector<std::int8_t, lanes * 2> bytes) {
    return vmovl_s8(bytes);
  }

  FUSELET_INLINE static F32 widen_halves(Shorts x) { return vcvt_f32_f16(vreinterpret_f16_u16(x)); }
  FUSELET_INLINE static F32 widen_bfloats(Shorts x) { return bits<F32>(vshll_n_u16(x, 16)); }
  FUSELET_INLINE static Shorts narrow_to_halves(F32 x) {
    return vreinterpret_u16_f16(vcvt_f16_f32(x));
  }

  /// Of the first two words and of the last two, with a sum for each byte.
  struct ShortSums {
    I16 low;
    I16 high;
  };
  FUSELET_INLINE static ShortSums add_short_products(ShortSums sums, I32 a, I32 b) {
    asm volatile("smlal %0.8h, %1.8b, %2.8b" : "+w"(sums.low) : "w"(a), "w"(b));
    asm volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(sums.high) : "w"(a), "w"(b));
    return sums;
  }
  FUSELET_INLINE static I32 widen_short_sums(ShortSums sums) {
    return vpaddlq_s16(vpaddq_s16(sums.low, sums.high));
  }

  FUSELET_INLINE static F32 fma(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
  FUSELET_INLINE static F32 min(F32 a, F32 b) { return vminq_f32(a, b); }
  FUSELET_INLINE static F32 max(F32 a, F32 b) { return vmaxq_f32(a, b); }
  FUSELET_INLINE static F32 sqrt(F32 x) { return vsqrtq_f32(x); }
  FUSELET_INLINE static F32 round(F32 x) { return vrndnq_f32(x); }
  FUSELET_INLINE static I32 round_to_int(F32 x) { return vcvtnq_s32_f32(x); }

  FUSELET_INLINE static I32 arrange_pairs(I32 words) {
    return bits<I32>(
        shuffle<8, [](int i) { return i % 4 * 2 + i / 4; }>(bits<I16>(words), bits<I16>(words)));
  }
  /// The products of the first or the second elements alone.
  template <int element>
  FUSELET_INLINE static I32 dot_half(I32 sums, I32 a, I32 b) {
    if (element == 1) return vmlal_high_s16(sums, bits<I16>(a), bits<I16>(b));
    return vmlal_s16(sums, vget_low_s16(bits<I16>(a)), vget_low_s16(bits<I16>(b)));
  }
  FUSELET_INLINE static I32 dot_pairs(I32 sums, I32 a, I32 b) {
    return dot_half<1>(dot_half<0>(sums, a, b), a, b);
  }

#if FUSELET_QUADS
  FUSELET_INLINE static I32 dot_signed_quads(I32 sums, I32 a, I32 b) {
    return vdotq_s32(sums, bits<int8x16_t>(a), bits<int8x16_t>(b));
  }
#endif

#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
  FUSELET_INLINE static F32 dot_bfloats(F32 sums, F32 a, F32 b) {
    return vbfdotq_f32(sums, vreinterpretq_bf16_f32(a), vreinterpretq_bf16_f32(b));
  }
  FUSELET_INLINE static U16 to_bfloats(F32 a, F32 b) {
    return vreinterpretq_u16_bf16(vcvtq_high_bf16_f32(vcvtq_low_bf16_f32(a), b));
  }
#endif

  // The products of the GEMM tiles. They are volatile so that a tile runs in the order in which it
  // is written, which suits cores that keep to that order, and needs no more registers than
  // planned.

  /// Has both computed before anything that follows.
  template <class T>
  FUSELET_INLINE static void keep_in_order(T& a, T& b) {
    asm volatile("" : "+w"(a), "+w"(b));
  }

  /// Each word of `weights` with word `lane` of `input`.
  template <int lane>
  FUSELET_INLINE static void fma_by_lane(F32& sums, F32 input, F32 weights) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sums) : "w"(weights), "w"(input), "i"(lane));
  }
  /// Only `weights` is arranged.
  template <int lane, int element>
  FUSELET_INLINE static void dot_half_by_lane(I32& sums, I32 input, I32 weights) {
    if constexpr (element == 0) {
      asm volatile("smlal %0.4s, %1.4h, %2.h[%3]"
                   : "+w"(sums)
                   : "w"(weights), "x"(input), "i"(2 * lane));
    } else {
      asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]"
                   : "+w"(sums)
                   : "w"(weights), "x"(input), "i"(2 * lane + 1));
    }
  }
  template <int lane>
  FUSELET_INLINE static void dot_quads_by_lane(I32& sums, I32 input, I32 weights) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                 : "+w"(sums)
                 : "w"(weights), "w"(input), "i"(lane));
  }

  /// Word 2 * i + j of `sums` gains the dot product of half i of `a` and half j of `b`.
  FUSELET_INLINE static void multiply_halves(I32& sums, I32 a, I32 b) {
    asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
  }
  FUSELET_INLINE static void multiply_halves(F32& sums, F32 a, F32 b) {
    asm volatile("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(a), "w"(b));
  }

  FUSELET_INLINE static U8 narrow(I32 a, I32 b, I32 c, I32 d, const Narrowing& to) {
    const auto halves = [&](I32 low, I32 high) FUSELET_LAMBDA {
      return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(low), high), to.zero_point);
    };
    const U8 bytes = vqmovun_high_s16(vqmovun_s16(halves(a, b)), halves(c, d));
    return vminq_u8(vmaxq_u8(bytes, to.min), to.max) ^ to.flip;
  }

  // A table lookup gives 0 for an index beyond the table, as every byte of -1 becomes.
  FUSELET_INLINE static Vector<std::int8_t> permute(Vector<std::int8_t> from,
                                                    Vector<std::int8_t> indices) {
    return vqtbl1q_s8(from, bits<U8>(indices));
  }
  FUSELET_INLINE static U8 permute_sixteens(U8 from, U8 indices) {
    return vqtbl1q_u8(from, indices);
  }
  FUSELET_INLINE static I32 permute(I32 from, I32 indices) {
    return bits<I32>(
        vqtbl1q_u8(bits<U8>(from), bits<U8>(bits<U32>(indices) * 0x04040404U + 0x03020100U)));
  }

  struct Table {
    uint8x16x4_t quarters[4];
  };
  FUSELET_INLINE static Table load_table(const std::uint8_t* entries) {
    return {{vld1q_u8_x4(entries), vld1q_u8_x4(entries + 64), vld1q_u8_x4(entries + 128),
             vld1q_u8_x4(entries + 192)}};
  }
  FUSELET_INLINE static U8 lookup(const Table& table, U8 indices) {
    return (vqtbl4q_u8(table.quarters[0], indices) | vqtbl4q_u8(table.quarters[1], indices ^ 64)) |
           (vqtbl4q_u8(table.quarters[2], indices ^ 128) |
            vqtbl4q_u8(table.quarters[3], indices ^ 192));
  }
};

}  // namespace fuselet::kernels::FUSELET_TIER
