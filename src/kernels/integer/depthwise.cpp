// Integer depthwise convolution by dot products: neighbouring columns of one channel share a word.
#include "kernels/families.h"
#include "kernels/product.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

template <class Kind>
void make_words(const WordRow& args) {
  constexpr bool quads = sizeof(typename Kind::Weight) == 1;
  constexpr int shift = quads ? 8 : 16;
  const WordRow row = args;
  const Index word_stride = (row.channels + lanes - 1) / lanes * vector_bytes;
  const I32 padding = splat(row.format.zero_point ^ row.format.flip);
  const U32 flip = bits<U32>(splat(row.format.flip)) * (quads ? 0x01010101U : 0x00010001U);
  for_vectors(row.channels, [&](Index channel, Index count) FUSELET_LAMBDA {
    Index column = row.first_column;
    const Byte* input = row.input + column * row.pixel_stride + channel;
    const auto next_pixel = [&]() FUSELET_LAMBDA {
      const bool inside =
          static_cast<std::size_t>(column++) < static_cast<std::size_t>(row.input_width);
      const I32 pixel = __builtin_expect(inside, 1) ? load_widened(input, count, 0) : padding;
      input += row.pixel_stride;
      return bits<U32>(pixel);
    };
    const auto next_pair = [&]() FUSELET_LAMBDA {
      const U32 even = next_pixel();
      return even | next_pixel() << shift;
    };
    Byte* output = row.output + channel * 4;
    U32 pair = quads ? next_pair() : U32{};
    for (Index word = 0; word < row.words; ++word, output += word_stride) {
      const U32 following = next_pair();
      store(output, (quads ? pair | following << 16 : following) ^ flip);
      pair = following;
    }
  });
}

template <class Kind>
void depthwise(const WordDepthwise& args) {
  const WordDepthwise row = args;
  const Byte* weights = row.weights;
  for_vectors(row.channels, [&](Index channel, Index count) FUSELET_LAMBDA {
    const I32 bias = load<I32>(static_cast<const std::int32_t*>(row.finish.bias) + channel);
    for (Index first = 0; first < row.pixels; first += word_tile) {
      I32 sums[word_tile][1];
      FUSELET_UNROLL
      for (auto& sum : sums) sum[0] = bias;
      const Index offset = first / 2 * row.pair_stride + channel * 4;
      Index tap = 0;
      do {
        FUSELET_UNROLL
        for (int odd = 0; odd < 2; ++odd) {
          const I32 weight = load<I32>(weights + (2 * tap + odd) * vector_bytes);
          const Byte* words = row.taps[2 * tap + odd] + offset;
          FUSELET_UNROLL
          for (int pair = 0; pair < word_tile / 2; ++pair) {
            I32& sum = sums[2 * pair + odd][0];
            sum = Kind::add(sum, load<I32>(words + pair * row.pair_stride), weight);
          }
        }
      } while (++tap != row.tap_count);
      finish_tile(sums, row.finish, first, row.pixels - first, channel, count, row.output,
                  row.output_stride);
    }
    weights += row.tap_count * 2 * vector_bytes;
  });
}

}  // namespace

void add_integer_depthwise(Kernels& table) {
  table.pairs.make_words = make_words<Pairs>;
  table.pairs.depthwise = depthwise<Pairs>;
#if FUSELET_QUADS
  table.quads.make_words = make_words<Quads>;
  table.quads.depthwise = depthwise<Quads>;
#endif
}

}  // namespace fuselet::kernels::FUSELET_TIER
