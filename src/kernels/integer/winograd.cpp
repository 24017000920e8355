// Winograd's F(2 x 2, 3 x 3) on integers. With its weights doubled along each axis, it needs no
// division but one at the end, which is exact.
#include "kernels/winograd.h"

#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

FUSELET_INLINE void doubled_weights(const I16 (&g)[3], I16 (&t)[4]) {
  t[0] = g[0] + g[0];
  t[1] = g[0] + g[2] + g[1];
  t[2] = g[0] + g[2] - g[1];
  t[3] = g[2] + g[2];
}

void transform_input(const WinogradInput& args) {
  const WinogradInput tile = args;
  const I16 padding = static_cast<std::int16_t>(tile.format.zero_point) - I16{};
  const auto flip = static_cast<std::int16_t>(tile.format.flip);
  for_vectors<lanes * 2>(tile.channels, [&](Index channel, Index count) FUSELET_LAMBDA {
    Byte* to = tile.output + channel * 2;
    transform_square<I16, 4, 4, input_of_two<I16>>(
        [&](int row, int column) FUSELET_LAMBDA {
          if ((tile.rows_inside >> row & tile.columns_inside >> column & 1) == 0) return padding;
          const Byte* from =
              tile.corner + channel + row * tile.row_stride + column * tile.pixel_stride;
          return bits<I16>(V::widen(load_bytes<lanes * 2>(from, count))) ^ flip;
        },
        [&](int, const auto& values)
            FUSELET_LAMBDA { store_points(to, tile.point_stride, values); });
  });
}

void transform_output(const WinogradOutput& args) {
  const WinogradOutput tile = args;
  const Narrowing narrowing(tile.finish.bytes);
  for_vector_groups<2>(tile.channels, [&](Index channel, Index count, auto vectors) FUSELET_LAMBDA {
    constexpr int width = vectors;
    I32 sums[2][2][width];
    FUSELET_UNROLL
    for (int v = 0; v < width; ++v) {
      const Index at = channel * 4 + v * vector_bytes;
      const I32 bias = load<I32>(static_cast<const Byte*>(tile.finish.bias) + at);
      transform_square<U32, 4, 2, output_of_two<U32>>(
          [&](int row, int column) FUSELET_LAMBDA {
            return load<U32>(tile.input + at + (row * 4 + column) * tile.point_stride);
          },
          [&](int row, const auto& values) FUSELET_LAMBDA {
            sums[row][0][v] = wrapping_add(bits<I32>(values[0]) >> 2, bias);
            sums[row][1][v] = wrapping_add(bits<I32>(values[1]) >> 2, bias);
          });
    }
    repeat<2>([&](auto row) FUSELET_LAMBDA {
      if (row >= tile.rows) return;
      finish_tile(sums[row], tile.finish, narrowing, row * tile.image_width, tile.columns, channel,
                  count, tile.output, tile.output_stride);
    });
  });
}

}  // namespace

void add_integer_winograd(Kernels& table) {
  table.integer_winograd = {2, nullptr, transform_input, transform_weights<I16, 4, doubled_weights>,
                            transform_output};
}

}  // namespace fuselet::kernels::FUSELET_TIER
