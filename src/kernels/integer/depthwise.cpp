// Integer depthwise convolution by dot products: neighbouring columns of one channel share a word.
#include "kernels/families.h"
#include "kernels/product.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// Alternates the elements of `a` and `b` from the low or high half of each 16 bytes.
template <bool high, class T>
FUSELET_INLINE T interleave(T a, T b) {
  constexpr int count = vector_bytes / sizeof(a[0]);
  constexpr int group = 16 / sizeof(a[0]);
  return shuffle<count, [](int i) {
    return i / group * group + (high ? group / 2 : 0) + i % group / 2 + i % 2 * count;
  }>(a, b);
}

/// For `count` channels, which make `vectors` vectors of words.
template <class Kind, int vectors>
FUSELET_INLINE void make_words_of(const WordRow& row, Index channel, Index count) {
  constexpr bool quads = sizeof(typename Kind::Weight) == 1;
  const Index word_stride = (row.channels + lanes - 1) / lanes * vector_bytes;
  const U8 flip = splat_byte(row.format.flip);
  const U8 padding = splat_byte(row.format.zero_point);
  Index column = row.first_column;
  const Byte* input = row.input + column * row.pixel_stride + channel;
  const auto next_pixel = [&]() FUSELET_LAMBDA {
    U8 pixel = padding;
    if (__builtin_expect(
            static_cast<std::size_t>(column++) < static_cast<std::size_t>(row.input_width), 1)) {
      // Interleaving works within 16 bytes, so the channels are first spread to come out in order.
      const I32 words = bits<I32>(load_bytes(input, count) ^ flip);
      pixel =
          bits<U8>(shuffle<lanes, [](int i) { return i % 4 * (lanes / 4) + i / 4; }>(words, words));
    }
    input += row.pixel_stride;
    return pixel;
  };
  struct Pair {
    U8 halves[2];
  };
  const auto next_pair = [&]() FUSELET_LAMBDA {
    const U8 even = next_pixel();
    const U8 odd = next_pixel();
    if (V::planar_pairs && !quads) {
      return Pair{bits<U8>(interleave<false>(bits<U32>(even), bits<U32>(odd))),
                  bits<U8>(interleave<true>(bits<U32>(even), bits<U32>(odd)))};
    }
    return Pair{interleave<false>(even, odd), interleave<true>(even, odd)};
  };
  Byte* output = row.output + channel * 4;
  Pair pair = quads ? next_pair() : Pair{};
  for (Index left = row.words; left > 0; --left, output += word_stride) {
    const Pair following = next_pair();
    repeat<vectors>([&](auto v) FUSELET_LAMBDA {
      if constexpr (quads) {
        store(output + v * vector_bytes,
              interleave<v % 2>(bits<U16>(pair.halves[v / 2]), bits<U16>(following.halves[v / 2])));
      } else {
        store(output + v * vector_bytes, interleave<v % 2>(following.halves[v / 2], U8{}));
      }
    });
    pair = following;
  }
}

template <class Kind>
void make_words(const WordRow& args) {
  const WordRow row = args;
  Index channel = 0;
  for (; channel + vector_bytes <= row.channels; channel += vector_bytes)
    make_words_of<Kind, 4>(row, channel, vector_bytes);
  const Index rest = row.channels - channel;
  repeat<4>([&](auto whole) FUSELET_LAMBDA {
    if (rest > 0 && (rest - 1) / lanes == whole) make_words_of<Kind, whole + 1>(row, channel, rest);
  });
}

void make_words_of_int16(const WordRow& row) {
  const Index word_stride = (row.channels + lanes - 1) / lanes * vector_bytes;
  for_vectors(row.channels, [&](Index channel, Index count) FUSELET_LAMBDA {
    const auto pixel = [&](Index column) FUSELET_LAMBDA {
      if (column < 0 || column >= row.input_width)
        return bits<U32>(splat(row.format.zero_point & 0xffff));
      const auto halves =
          load_bytes<lanes * 2>(row.input + column * row.pixel_stride + channel * 2, count * 2);
      return __builtin_convertvector(bits<Vector<std::uint16_t, lanes * 2>>(halves), U32);
    };
    for (Index word = 0, column = row.first_column; word < row.words; ++word, column += 2) {
      store(row.output + word * word_stride + channel * 4,
            V::arrange_pairs(bits<I32>(pixel(column) | pixel(column + 1) << 16)));
    }
  });
}

/// Where each element of a pair takes an instruction of its own, a row of three taps needs none for
/// the place in its two words that has no tap.
template <class Kind>
constexpr bool skips_gaps = V::planar_pairs && sizeof(typename Kind::Weight) == 2;

/// `only` is the one element that has a tap, or -1.
template <class Kind, class Simd = V>
FUSELET_INLINE I32 add_taps(I32 sums, I32 words, I32 weights, int only) {
  if constexpr (skips_gaps<Kind>) {
    if (only == 0) return Simd::template dot_half<0>(sums, words, weights);
    if (only == 1) return Simd::template dot_half<1>(sums, words, weights);
  }
  return Kind::add(sums, words, weights);
}

/// With `shared`, even and odd outputs read the same words. `known_taps` is 0 for any number.
template <class Kind, bool shared, int known_taps>
[[gnu::noinline]] void depthwise_row(const WordDepthwise& args) {
  const WordDepthwise row = args;
  const Index tap_count = known_taps > 0 ? known_taps : row.tap_count;
  const Index weight_stride = tap_count * 2 * vector_bytes;
  const Byte* weights = row.weights;
  const Narrowing narrowing(row.finish.bytes);
  for_vector_groups<depthwise_vectors>(row.channels, [&](Index channel, Index count,
                                                         auto vectors) FUSELET_LAMBDA {
    constexpr int width = vectors;
    I32 bias[width];
    FUSELET_UNROLL
    for (int v = 0; v < width; ++v)
      bias[v] = load<I32>(static_cast<const std::int32_t*>(row.finish.bias) + channel + v * lanes);
    Index offset = channel * 4;
    for (Index first = 0; first < row.pixels;
         first += word_tile, offset += word_tile / 2 * row.pair_stride) {
      I32 sums[word_tile][width];
      FUSELET_UNROLL
      for (auto& pixel : sums) {
        FUSELET_UNROLL
        for (int v = 0; v < width; ++v) pixel[v] = bias[v];
      }
      const auto add_tap = [&](Index tap) FUSELET_LAMBDA {
        const int even_only = known_taps > 0 && tap % 2 == 1 ? 0 : -1;
        const int odd_only = shared ? (known_taps > 0 && tap % 2 == 0 ? 1 : -1) : even_only;
        const Byte* even = opaque(row.taps[2 * tap] + offset);
        const Byte* odd = shared ? even : opaque(row.taps[2 * tap + 1] + offset);
        FUSELET_UNROLL
        for (int v = 0; v < width; ++v) {
          const Byte* from = weights + v * weight_stride + 2 * tap * vector_bytes;
          const I32 even_weights = load<I32>(from);
          const I32 odd_weights = load<I32>(from + vector_bytes);
          FUSELET_UNROLL
          for (int pair = 0; pair < word_tile / 2; ++pair) {
            const Index at = pair * row.pair_stride + v * vector_bytes;
            I32 words = load<I32>(even + at);
            if (shared) V::keep_in_register(words);
            sums[2 * pair][v] = add_taps<Kind>(sums[2 * pair][v], words, even_weights, even_only);
            if (!shared) words = load<I32>(odd + at);
            sums[2 * pair + 1][v] =
                add_taps<Kind>(sums[2 * pair + 1][v], words, odd_weights, odd_only);
          }
        }
      };
      if constexpr (known_taps > 0) {
        repeat<known_taps>(add_tap);
      } else {
        Index tap = 0;
        do {
          add_tap(tap);
        } while (++tap != tap_count);
      }
      finish_tile(sums, row.finish, narrowing, first, row.pixels - first, channel, count,
                  row.output, row.output_stride);
    }
    weights += width * weight_stride;
  });
}

template <class Kind>
void depthwise(const WordDepthwise& row) {
  constexpr int taps_of_3_by_3 = sizeof(typename Kind::Weight) == 1 ? 3 : 6;
  if (row.tap_count == taps_of_3_by_3 && (row.three_wide || !skips_gaps<Kind>)) {
    return row.shared ? depthwise_row<Kind, true, taps_of_3_by_3>(row)
                      : depthwise_row<Kind, false, taps_of_3_by_3>(row);
  }
  row.shared ? depthwise_row<Kind, true, 0>(row) : depthwise_row<Kind, false, 0>(row);
}

}  // namespace

void add_integer_depthwise(Kernels& table) {
  table.pairs.make_words = make_words<Pairs>;
  table.pairs.make_words_of_int16 = make_words_of_int16;
  table.pairs.depthwise = depthwise<Pairs>;
#if FUSELET_QUADS
  table.quads.make_words = make_words<Quads>;
  table.quads.depthwise = depthwise<Quads>;
#endif
}

}  // namespace fuselet::kernels::FUSELET_TIER
