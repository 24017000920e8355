// The GEMM of `half_precision` on AArch64. It multiplies and adds in fp16, eight lanes at a time,
// and moves its sums to fp32 before they grow long.
#include "kernels/gemm.h"

#include "kernels/families.h"
#include "kernels/short_floats.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// A word is two fp16. Only layers with very few channels multiply whole words.
struct Halves : WholeWeights {
  using Sums = F32;
  static constexpr bool is_integer = false;

  FUSELET_INLINE static F32 add(F32 sums, F32 input, F32 weights) {
    const auto part = [](F32 words, int shift) FUSELET_LAMBDA {
      return V::widen_halves(__builtin_convertvector(bits<U32>(words) >> shift, Shorts));
    };
    return V::fma(part(input, 16), part(weights, 16),
                  V::fma(part(input, 0), part(weights, 0), sums));
  }
};

struct HalfTile {
  using Kind = Halves;
  using Sums = F32;
  static constexpr int widest = 6;
  static constexpr int best_width = 6;
  /// The words whose products add up in fp16.
  static constexpr Index run_words = 32;

  /// The fp16 sums, a vector of each row and two of weights fill the registers.
  static constexpr int highest(int width) {
    return lesser((registers - 2) / ((width + 1) / 2 + 1), 7);
  }

  /// The first elements of all channels' words come to lie before the second ones.
  static void arrange(Byte* stretch, Index vectors, Index depth) {
    for (; depth > 0; --depth, stretch += vectors * vector_bytes) {
      std::uint16_t pairs[widest * lanes][2];
      __builtin_memcpy(pairs, stretch, vectors * vector_bytes);
      for (Index channel = 0; channel < vectors * lanes; ++channel) {
        store(stretch + 2 * channel, pairs[channel][0]);
        store(stretch + 2 * (vectors * lanes + channel), pairs[channel][1]);
      }
    }
  }

  template <int height, int width>
  FUSELET_INLINE static void add(F32 (&sums)[height][width], const Byte* const (&rows)[height],
                                 const Gemm& gemm, const Byte* ahead) {
    const Byte* weights = gemm.panel;
    for (Index tap = 0; tap < gemm.tap_count; ++tap) {
      Index at = gemm.taps[tap];
      for (Index left = gemm.depth; left > 0; left -= run_words) {
        const Index words = lesser(left, run_words);
        U16 halves[height][(width + 1) / 2] = {};
        for (const Index end = at + (words & -lanes) * 4; at != end; at += vector_bytes)
          add_words<lanes, width>(halves, rows, at, weights, ahead);
        for (const Index end = at + (words & (lanes - 1)) * 4; at != end; at += 4)
          add_words<1, width>(halves, rows, at, weights, ahead);
        // The fp32 sums stay in memory, where they take no registers.
        F32* total = opaque(&sums[0][0]);
        repeat<height * width>([&](auto i) FUSELET_LAMBDA {
          constexpr int v = i % width;
          total[i] += V::widen_halves(part_of<v % 2 * lanes, lanes>(halves[i / width][v / 2]));
        });
      }
    }
  }

 private:
  /// Adds the products of `weights` with one element of `inputs`.
  template <int element>
  FUSELET_INLINE static void add_product(U16& sums, U16 weights, U16 inputs) {
    asm volatile("fmla %0.8h, %1.8h, %2.h[%3]"
                 : "+w"(sums)
                 : "w"(weights), "x"(inputs), "i"(element));
  }

  template <int words, int width, int height, int columns>
  FUSELET_INLINE static void add_words(U16 (&halves)[height][columns],
                                       const Byte* const (&rows)[height], Index at,
                                       const Byte*& weights, const Byte*& ahead) {
    const auto load_for = [&](int turn) FUSELET_LAMBDA {
      const Byte* from = weights + turn / columns * width * 8 + turn % columns * vector_bytes;
      return 2 * (turn % columns) + 1 == width ? V::load_first<2, U16>(from) : load<U16>(from);
    };
    U16 next = load_for(0);
    U16 inputs[height];
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) inputs[r] = V::load_first<words, U16>(rows[r] + at);
    repeat<2 * words * columns>([&](auto turn) FUSELET_LAMBDA {
      constexpr int element = turn / columns;
      const U16 loaded = next;
      if (turn + 1 < 2 * words * columns) next = load_for(turn + 1);
      if (turn % (2 * columns) == 0) __builtin_prefetch(ahead + element / 2 * line_bytes, 0, 2);
      FUSELET_UNROLL
      for (int r = 0; r < height; ++r)
        add_product<element>(halves[r][turn % columns], loaded, inputs[r]);
    });
    weights = opaque(weights + words * width * vector_bytes);
    ahead = opaque(ahead + words * line_bytes);
  }
};

FUSELET_INLINE U16 to_halves(F32 low, F32 high) {
  return vcombine_u16(V::narrow_to_halves(low), V::narrow_to_halves(high));
}

}  // namespace

void add_half_kernels(Kernels& table) { add_short_float_gemms<HalfTile, to_halves>(table.halves); }

}  // namespace fuselet::kernels::FUSELET_TIER
