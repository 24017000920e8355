// Every operation of the SIMD layer that an instruction set may do better, at any width. These
// bodies define what the others must compute.
#pragma once

#include "kernels/simd/vector.h"

namespace fuselet::kernels::FUSELET_TIER {

/// A `ByteFormat`, ready for `narrow`.
struct Narrowing {
  explicit Narrowing(const ByteFormat& format)
      : zero_point(static_cast<std::int16_t>(format.zero_point) - I16{}),
        min(splat_byte(format.min)),
        max(splat_byte(format.max)),
        flip(splat_byte(format.flip)) {}

  I16 zero_point;
  U8 min;
  U8 max;
  U8 flip;
};

/// For each lane, two words that were neighbours in memory.
struct WordPairs {
  I32 low;
  I32 high;
};

struct Portable {
  /// Registers that `dot_pairs` needs beside its operands.
  static constexpr int pair_temporaries = 1;
  /// Whether the loads and stores of a few elements take a whole vector too, and are as quick.
  static constexpr bool has_masks = false;
  /// Whether `arrange_pairs` puts the first elements of all words before the second ones.
  static constexpr bool planar_pairs = false;
  /// Whether the instruction for four bytes is that of `dot_signed_quads`.
  static constexpr bool signed_quads = false;

  /// Stops the compiler from loading `value` again for each use.
  template <class T>
  FUSELET_INLINE static void keep_in_register(T& /*value*/) {}

  /// One word from memory, in all lanes.
  FUSELET_INLINE static F32 broadcast(const void* from) { return splat(load<float>(from)); }

  /// For each lane, the word at its own offset in bytes.
  FUSELET_INLINE static I32 gather(const Byte* from, I32 offsets) {
    return gather_pairs<4>(from, offsets).low;
  }
  /// The same with two words, of which it reads `bytes`. Plain loads beat the processors' gathers.
  template <int bytes = 8>
  FUSELET_INLINE static WordPairs gather_pairs(const Byte* from, I32 offsets) {
    std::uint32_t stored[lanes];
    store(stored, offsets);
    const std::uint32_t* at = opaque(stored);
    const auto item = [&](int lane) FUSELET_LAMBDA {
      return bytes == 8 ? load<std::uint64_t>(from + at[lane])
                        : load<std::uint32_t>(from + at[lane]);
    };
    if constexpr (bytes == 4) {
      I32 words{};
      repeat<lanes>([&](auto lane)
                        FUSELET_LAMBDA { words[+lane] = static_cast<std::int32_t>(item(lane)); });
      return {words, words};
    } else {
      // The lanes are dealt out so that the shuffles stay within each 16 bytes.
      Vector<std::uint64_t> halves[2] = {};
      repeat<lanes>([&](auto lane) FUSELET_LAMBDA {
        halves[lane / 2 % 2][lane / 4 * 2 + lane % 2] = item(lane);
      });
      const auto a = bits<F32>(halves[0]);
      const auto b = bits<F32>(halves[1]);
      constexpr auto low = [](int i) { return i / 2 % 2 * lanes + i / 4 * 4 + i % 2 * 2; };
      constexpr auto high = [](int i) { return i / 2 % 2 * lanes + i / 4 * 4 + i % 2 * 2 + 1; };
      return {bits<I32>(shuffle<lanes, low>(a, b)), bits<I32>(shuffle<lanes, high>(a, b))};
    }
  }

  /// Fewer bytes than a vector has.
  template <Index width = vector_bytes>
  FUSELET_INLINE static void copy_few(void* to, const void* from, Index count) {
    Index done = 0;
    FUSELET_UNROLL
    for (Index chunk = width / 2; chunk > 0; chunk /= 2) {
      if ((count & chunk) == 0) continue;
      __builtin_memcpy(static_cast<Byte*>(to) + done, static_cast<const Byte*>(from) + done, chunk);
      done += chunk;
    }
  }

  /// These four take a count below that of a whole vector. Loads fill the rest with zeros.
  FUSELET_INLINE static U8 load_few_bytes(const void* from, Index count) {
    U8 value{};
    copy_few(&value, from, count);
    return value;
  }
  template <class Narrow>
  FUSELET_INLINE static void store_few_bytes(void* to, Narrow value, Index count) {
    copy_few<sizeof(Narrow)>(to, &value, count);
  }
  FUSELET_INLINE static F32 load_few_words(const void* from, Index count) {
    return bits<F32>(load_few_bytes(from, count * 4));
  }
  FUSELET_INLINE static void store_few_words(void* to, F32 value, Index count) {
    store_few_bytes(to, bits<U8>(value), count * 4);
  }

  FUSELET_INLINE static I32 widen(Vector<std::uint8_t, lanes> bytes) {
    return __builtin_convertvector(__builtin_convertvector(bytes, Vector<std::uint16_t, lanes * 2>),
                                   I32);
  }
  FUSELET_INLINE static U16 widen(Vector<std::uint8_t, lanes * 2> bytes) {
    return __builtin_convertvector(bytes, U16);
  }

  FUSELET_INLINE static I16 widen_signed(Vector<std::int8_t, lanes * 2> bytes) {
    return __builtin_convertvector(bytes, I16);
  }

  /// Rounded once or twice, as the processor prefers.
  FUSELET_INLINE static F32 fma(F32 a, F32 b, F32 c) { return a * b + c; }

  /// NaN if `b` is, and otherwise `a` must not be. Of two zeros, either.
  FUSELET_INLINE static F32 min(F32 a, F32 b) { return lesser(a, b); }
  FUSELET_INLINE static F32 max(F32 a, F32 b) { return greater(a, b); }
  /// Whether they also give NaN where `a` is.
  static constexpr bool passes_any_nan = false;

  FUSELET_INLINE static F32 sqrt(F32 x) {
    for (int i = 0; i < lanes; ++i) x[i] = __builtin_sqrtf(x[i]);
    return x;
  }

  /// Half to even.
  FUSELET_INLINE static F32 round(F32 x) {
    const U32 sign = bits<U32>(x) & 0x80000000U;
    const F32 size = bits<F32>(bits<U32>(x) ^ sign);
    return size < 0x1p23F ? bits<F32>(bits<U32>((size + 0x1p23F) - 0x1p23F) | sign) : x;
  }

  /// Rounds half to even, for values within the range of int32.
  FUSELET_INLINE static I32 round_to_int(F32 x) { return __builtin_convertvector(round(x), I32); }

  /// Puts words of two int16 in the order that `dot_pairs` takes.
  FUSELET_INLINE static I32 arrange_pairs(I32 words) { return words; }

  /// Adds to each word of `sums` the products of the two int16 in that word of `a` and of `b`.
  FUSELET_INLINE static I32 dot_pairs(I32 sums, I32 a, I32 b) {
    const auto low = [](I32 word) { return bits<I32>(bits<U32>(word) << 16) >> 16; };
    return bits<I32>(bits<U32>(sums) + bits<U32>(low(a) * low(b)) +
                     bits<U32>((a >> 16) * (b >> 16)));
  }

  /// Adds to each sum the dot product of four unsigned bytes in `a` and four signed ones in `b`.
  FUSELET_INLINE static I32 dot_quads(I32 sums, I32 a, I32 b) {
    for (int shift = 0; shift < 32; shift += 8) {
      const I32 product = ((a >> shift) & 255) * (bits<I32>(bits<U32>(b) << (24 - shift)) >> 24);
      sums = bits<I32>(bits<U32>(sums) + bits<U32>(product));
    }
    return sums;
  }

  /// Adds to each sum the dot product of four signed bytes of each operand.
  FUSELET_INLINE static I32 dot_signed_quads(I32 sums, I32 a, I32 b) {
    const I32 middle = bits<I32>(splat_byte(128));
    return bits<I32>(bits<U32>(dot_quads(sums, a ^ middle, b)) -
                     bits<U32>(dot_quads(I32{}, middle, b)));
  }

  /// Holds dot products for a while, where a processor has no wider sums of bytes.
  using ShortSums = I16;

  /// Adds the products of the unsigned bytes in `a` with the signed ones in `b`, two to each sum.
  /// Every sum must fit. On AArch64, the bytes of `a` must be below 128.
  FUSELET_INLINE static ShortSums add_short_products(ShortSums sums, I32 a, I32 b) {
    const auto low = bits<I16>(bits<U16>(b) << 8) >> 8;
    return sums + (bits<I16>(a) & 255) * low + bits<I16>(bits<U16>(a) >> 8) * (bits<I16>(b) >> 8);
  }

  FUSELET_INLINE static I32 widen_short_sums(ShortSums sums) {
    return (bits<I32>(bits<U32>(sums) << 16) >> 16) + (bits<I32>(sums) >> 16);
  }

  /// Adds the dot product of two bf16. The processor may take subnormal numbers as 0.
  FUSELET_INLINE static F32 dot_bfloats(F32 sums, F32 a, F32 b) {
    const auto high = [](F32 word) { return bits<F32>(bits<U32>(word) & 0xffff0000U); };
    const auto low = [](F32 word) { return bits<F32>(bits<U32>(word) << 16); };
    return (sums + high(a) * high(b)) + low(a) * low(b);
  }

  /// The lanes of two vectors in order, rounded half to even.
  FUSELET_INLINE static U16 to_bfloats(F32 a, F32 b) {
    const auto rounded = [](F32 x) {
      const U32 word = bits<U32>(x);
      return bits<U16>((word & 0x7fffffffU) > 0x7f800000U ? word | 0x400000U
                                                          : word + 0x7fffU + (word >> 16 & 1U));
    };
    return shuffle<lanes * 2, [](int i) { return 2 * i + 1; }>(rounded(a), rounded(b));
  }

  /// Each word holds a float16 in its low bits.
  FUSELET_INLINE static F32 from_halves(I32 halves) {
    const I32 body = halves & 0x7fff;
    const I32 rebiased =
        (body << 13) + ((body >= 0x7c00 ? splat(255 - 31) : splat(127 - 15)) << 23);
    return bits<F32>((body < 0x400 ? bits<I32>(to_float(body) * 0x1p-24F) : rebiased) |
                     (halves & 0x8000) << 16);
  }

  /// The other way, rounding half to even.
  FUSELET_INLINE static I32 to_halves(F32 x) {
    const I32 body = bits<I32>(x) & 0x7fffffff;
    const I32 finite = lesser(body, splat(0x47800000));
    const I32 normal = (finite - ((127 - 15) << 23) + 0xfff + (finite >> 13 & 1)) >> 13;
    // Next to one half, floats are as far apart as subnormal halves are.
    const I32 subnormal = bits<I32>(bits<F32>(finite) + 0.5F) - bits<I32>(splat(0.5F));
    return (body > 0x7f800000 ? splat(0x7e00) : (body < 0x38800000 ? subnormal : normal)) |
           (bits<I32>(x) >> 16 & 0x8000);
  }

  /// These convert floats as they lie in memory.
  FUSELET_INLINE static F32 widen_halves(Shorts x) {
    return from_halves(__builtin_convertvector(x, I32));
  }
  FUSELET_INLINE static F32 widen_bfloats(Shorts x) {
    return bits<F32>(__builtin_convertvector(x, U32) << 16);
  }
  FUSELET_INLINE static Shorts narrow_to_halves(F32 x) {
    return __builtin_convertvector(to_halves(x), Shorts);
  }

  /// The lanes of four vectors in order, each plus the zero point, within the bounds, and flipped.
  FUSELET_INLINE static U8 narrow(I32 a, I32 b, I32 c, I32 d, const Narrowing& to) {
    const auto halves = [&](I32 low, I32 high) {
      const auto bounded = [](I32 x) {
        return bits<I16>(lesser(greater(x, splat(-256)), splat(256)));
      };
      const I16 joined =
          shuffle<lanes * 2, [](int i) { return 2 * i; }>(bounded(low), bounded(high));
      return bits<U8>(lesser(greater<I16>(joined + to.zero_point, I16{}), 255 - I16{}));
    };
    const U8 bytes = shuffle<vector_bytes, [](int i) { return 2 * i; }>(halves(a, b), halves(c, d));
    return lesser(greater(bytes, to.min), to.max) ^ to.flip;
  }

  /// Lane i is lane `indices[i]` of `from`, or 0 where that index is -1.
  template <class T>
  FUSELET_INLINE static T permute(T from, T indices) {
    T result{};
    for (std::size_t i = 0; i < sizeof(T) / sizeof(from[0]); ++i)
      result[i] = indices[i] < 0 ? 0 : from[indices[i]];
    return result;
  }

  /// `permute` of bytes, within each 16 of them.
  FUSELET_INLINE static U8 permute_sixteens(U8 from, U8 indices) {
    U8 result{};
    for (int i = 0; i < vector_bytes; ++i)
      result[i] = indices[i] > 127 ? 0 : from[(i & -16) + indices[i]];
    return result;
  }

  /// 256 entries, held as `lookup` wants them.
  FUSELET_INLINE static const std::uint8_t* load_table(const std::uint8_t* entries) {
    return entries;
  }

  FUSELET_INLINE static U8 lookup(const std::uint8_t* table, U8 indices) {
    std::uint8_t entries[vector_bytes];
    store(entries, indices);
    for (std::uint8_t& entry : entries) entry = table[entry];
    return load<U8>(entries);
  }
};

}  // namespace fuselet::kernels::FUSELET_TIER
