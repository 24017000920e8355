// The SIMD layer on SSE2, AVX2 and AVX-512.
#pragma once

// GCC 12 warns of the undefined vectors in its own header.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include "kernels/simd/portable.h"

#if FUSELET_VECTOR_BYTES == 64
#define FUSELET_MM(operation) _mm512_##operation
#elif FUSELET_VECTOR_BYTES == 32
#define FUSELET_MM(operation) _mm256_##operation
#else
#define FUSELET_MM(operation) _mm_##operation
#endif

namespace fuselet::kernels::FUSELET_TIER {

struct Native : Portable {
  /// The intrinsics' integer type. Accumulators must not have it: GCC 12 would spill them.
  using Raw = Vector<long long>;  // NOLINT(google-runtime-int)

  template <class V>
  FUSELET_INLINE static Raw raw(V value) {
    return bits<Raw>(value);
  }

  template <class T>
  FUSELET_INLINE static void keep_in_register(T& value) {
    asm("" : "+v"(value));
  }

  FUSELET_INLINE static F32 min(F32 a, F32 b) { return FUSELET_MM(min_ps)(a, b); }
  FUSELET_INLINE static F32 max(F32 a, F32 b) { return FUSELET_MM(max_ps)(a, b); }
  FUSELET_INLINE static F32 sqrt(F32 x) { return FUSELET_MM(sqrt_ps)(x); }
  FUSELET_INLINE static I32 round_to_int(F32 x) { return bits<I32>(FUSELET_MM(cvtps_epi32)(x)); }

#if FUSELET_QUADS
  static constexpr int pair_temporaries = 0;

  FUSELET_INLINE static I32 dot_pairs(I32 sums, I32 a, I32 b) {
    return bits<I32>(FUSELET_MM(dpwssd_epi32)(raw(sums), raw(a), raw(b)));
  }
  FUSELET_INLINE static I32 dot_quads(I32 sums, I32 a, I32 b) {
    return bits<I32>(FUSELET_MM(dpbusd_epi32)(raw(sums), raw(a), raw(b)));
  }
#else
#if FUSELET_VECTOR_BYTES >= 32
  FUSELET_INLINE static I32 dot_small_quads(I32 sums, I32 a, I32 b) {
    return dot_pairs(sums, bits<I32>(FUSELET_MM(maddubs_epi16)(raw(a), raw(b))), I32{} + 0x10001);
  }
  FUSELET_INLINE static ShortSums add_short_products(ShortSums sums, I32 a, I32 b) {
    sums += bits<I16>(FUSELET_MM(maddubs_epi16)(raw(a), raw(b)));
    // Left to itself, GCC computes all of a tile's products first, and spills the sums.
    asm volatile("" : "+v"(sums));
    return sums;
  }
  FUSELET_INLINE static I32 widen_short_sums(ShortSums sums) {
    return bits<I32>(FUSELET_MM(madd_epi16)(raw(sums), raw(I32{} + 0x10001)));
  }
#endif
  FUSELET_INLINE static I32 dot_pairs(I32 sums, I32 a, I32 b) {
    const I32 products = bits<I32>(FUSELET_MM(madd_epi16)(raw(a), raw(b)));
    // Left to itself, GCC computes all of a tile's products first, and spills the sums.
#if FUSELET_VECTOR_BYTES == 16
    asm volatile("paddd %1, %0" : "+x"(sums) : "x"(products));
#else
    asm volatile("vpaddd %1, %0, %0" : "+v"(sums) : "v"(products));
#endif
    return sums;
  }
#endif

#ifdef __AVX512BF16__
  FUSELET_INLINE static F32 dot_bfloats(F32 sums, F32 a, F32 b) {
    return _mm512_dpbf16_ps(sums, bits<__m512bh>(a), bits<__m512bh>(b));
  }
  FUSELET_INLINE static U16 to_bfloats(F32 a, F32 b) {
    return bits<U16>(_mm512_cvtne2ps_pbh(b, a));
  }
#endif

  FUSELET_INLINE static U8 narrow(I32 a, I32 b, I32 c, I32 d, const Narrowing& to) {
    const auto halves = [&](I32 low, I32 high) FUSELET_LAMBDA {
      return FUSELET_MM(adds_epi16)(FUSELET_MM(packs_epi32)(raw(low), raw(high)),
                                    raw(to.zero_point));
    };
    // The packs work within 16 bytes, which leaves the words of the four vectors interleaved.
    const I32 mixed = bits<I32>(FUSELET_MM(packus_epi16)(halves(a, b), halves(c, d)));
    const I32 words =
        shuffle<lanes, [](int i) { return i % (lanes / 4) * 4 + i / (lanes / 4); }>(mixed, mixed);
    return bits<U8>(
               FUSELET_MM(min_epu8)(FUSELET_MM(max_epu8)(raw(words), raw(to.min)), raw(to.max))) ^
           to.flip;
  }

#if FUSELET_VECTOR_BYTES >= 32
  FUSELET_INLINE static F32 fma(F32 a, F32 b, F32 c) { return FUSELET_MM(fmadd_ps)(a, b, c); }
  using HalfRaw = Vector<long long, lanes * 2>;  // NOLINT(google-runtime-int)
  FUSELET_INLINE static F32 widen_halves(Shorts x) {
    return FUSELET_MM(cvtph_ps)(bits<HalfRaw>(x));
  }
  FUSELET_INLINE static F32 widen_bfloats(Shorts x) {
    return bits<F32>(bits<U32>(FUSELET_MM(cvtepu16_epi32)(bits<HalfRaw>(x))) << 16);
  }
  FUSELET_INLINE static Shorts narrow_to_halves(F32 x) {
    return bits<Shorts>(FUSELET_MM(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT));
  }

  FUSELET_INLINE static Vector<std::int8_t, 16> permute(Vector<std::int8_t, 16> from,
                                                        Vector<std::int8_t, 16> indices) {
    return bits<Vector<std::int8_t, 16>>(
        _mm_shuffle_epi8(bits<__m128i>(from), bits<__m128i>(indices)));
  }

  FUSELET_INLINE static U8 permute_sixteens(U8 from, U8 indices) {
    return bits<U8>(FUSELET_MM(shuffle_epi8)(raw(from), raw(indices)));
  }

  FUSELET_INLINE static U16 widen(Vector<std::uint8_t, lanes * 2> bytes) {
    return bits<U16>(FUSELET_MM(cvtepu8_epi16)(bits<HalfRaw>(bytes)));
  }
  FUSELET_INLINE static I16 widen_signed(Vector<std::int8_t, lanes * 2> bytes) {
    return bits<I16>(FUSELET_MM(cvtepi8_epi16)(bits<HalfRaw>(bytes)));
  }
#endif

#if FUSELET_VECTOR_BYTES == 32
  FUSELET_INLINE static I32 widen(Vector<std::uint8_t, lanes> bytes) {
    return bits<I32>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bits<std::int64_t>(bytes))));
  }

  /// GCC would take the integer instruction for integers, which occupies a vector unit on Zen.
  FUSELET_INLINE static F32 broadcast(const void* from) {
    F32 word = splat(load<float>(from));
    keep_in_register(word);
    return word;
  }
  FUSELET_INLINE static F32 load_few_words(const void* from, Index count) {
    const I32 mask = lane_numbers() < static_cast<std::int32_t>(count);
    return _mm256_maskload_ps(static_cast<const float*>(from), raw(mask));
  }

  FUSELET_INLINE static U8 load_few_bytes(const void* from, Index count) {
    return count % 4 == 0 ? bits<U8>(load_few_words(from, count / 4))
                          : Portable::load_few_bytes(from, count);
  }

  FUSELET_INLINE static I32 permute(I32 from, I32 indices) {
    return bits<I32>(_mm256_permutevar8x32_epi32(raw(from), raw(indices))) & (indices >= 0);
  }

  FUSELET_INLINE static F32 round(F32 x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  }

  /// Looks in `count` rows of 16 from each half of the table. A byte shuffle gives 0 for an index
  /// with its top bit set, which picks the half, and ignores the three bits that pick the row.
  template <int count = 8>
  FUSELET_INLINE static U8 lookup(const std::uint8_t* table, U8 indices) {
    if constexpr (count == 1) {
      const auto row = [&](Index first, U8 at) FUSELET_LAMBDA {
        return permute_sixteens(bits<U8>(_mm256_broadcastsi128_si256(load<__m128i>(table + first))),
                                at);
      };
      return row(0, indices) | row(128, indices ^ 128);
    } else {
      return bits<U8>(_mm256_blendv_epi8(raw(lookup<count / 2>(table, indices)),
                                         raw(lookup<count / 2>(table + count * 8, indices)),
                                         raw(bits<U16>(indices) * std::uint16_t{16 / count})));
    }
  }
#endif

#if FUSELET_VECTOR_BYTES == 64
  FUSELET_INLINE static I32 widen(Vector<std::uint8_t, lanes> bytes) {
    return bits<I32>(_mm512_cvtepu8_epi32(bits<__m128i>(bytes)));
  }

  static constexpr bool has_masks = true;

  FUSELET_INLINE static std::uint64_t first_bits(Index count) {
    return _bzhi_u64(~std::uint64_t{0}, lesser(count, vector_bytes));
  }

  FUSELET_INLINE static I32 permute(I32 from, I32 indices) {
    return bits<I32>(_mm512_maskz_permutexvar_epi32(_mm512_cmpge_epi32_mask(raw(indices), Raw{}),
                                                    raw(indices), raw(from)));
  }

  FUSELET_INLINE static U8 load_few_bytes(const void* from, Index count) {
    return bits<U8>(_mm512_maskz_loadu_epi8(first_bits(count), from));
  }
  template <class Narrow>
  FUSELET_INLINE static void store_few_bytes(void* to, Narrow value, Index count) {
    if constexpr (sizeof(Narrow) == 16) {
      _mm_mask_storeu_epi8(to, static_cast<__mmask16>(first_bits(count)), bits<__m128i>(value));
    } else if constexpr (sizeof(Narrow) == 32) {
      _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(first_bits(count)), bits<__m256i>(value));
    } else {
      _mm512_mask_storeu_epi8(to, first_bits(count), raw(value));
    }
  }
  FUSELET_INLINE static F32 load_few_words(const void* from, Index count) {
    return _mm512_maskz_loadu_ps(static_cast<__mmask16>(first_bits(count)), from);
  }
  FUSELET_INLINE static void store_few_words(void* to, F32 value, Index count) {
    _mm512_mask_storeu_ps(to, static_cast<__mmask16>(first_bits(count)), value);
  }

  FUSELET_INLINE static F32 round(F32 x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  }

  /// Permutes the table as 128 pairs of bytes, which needs no VBMI.
  FUSELET_INLINE static U8 lookup(const std::uint8_t* table, U8 indices) {
    const auto look = [&](U16 index) FUSELET_LAMBDA {
      const auto half = [&](Index first) FUSELET_LAMBDA {
        return bits<U16>(_mm512_permutex2var_epi16(load<Raw>(table + first), raw(index >> 1),
                                                   load<Raw>(table + first + 64)));
      };
      const U16 pair = (index & 128) != 0 ? half(128) : half(0);
      return (index & 1) != 0 ? pair >> 8 : pair;
    };
    return bits<U8>((look(bits<U16>(indices)) & 255) | (look(bits<U16>(indices) >> 8) << 8));
  }
#endif

#if FUSELET_VECTOR_BYTES == 16
  using Portable::widen;
#endif
};

}  // namespace fuselet::kernels::FUSELET_TIER

#undef FUSELET_MM
