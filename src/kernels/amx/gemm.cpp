// The GEMM of four-byte words on AMX. It reads the same panels as that on dot products, which still
// takes what is too small to gain.
#include "kernels/gemm.h"

#include "kernels/families.h"
#include "kernels/simd/tile_registers.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// What one register loads: 16 places `row_stride` apart, of which some are the GEMM's rows from
/// `first` on. The others lie between its rows, and their sums are dropped.
struct Strip {
  const Byte* start;
  Index first;
  Index rows;
  /// Four bits for each row.
  std::uint64_t places;
};

FUSELET_INLINE Strip strip_from(const Gemm& gemm, Index row) {
  const Index stride = gemm.row_stride;
  Strip strip{row_of(gemm, row), row, 0, 0};
  // The last strip starts early, so as to end within the input.
  const Index room = row_of(gemm, gemm.rows - 1) - strip.start;
  const Index early = room < (register_rows - 1) * stride ? register_rows - 1 - room / stride : 0;
  strip.start -= early * stride;
  if (gemm.row_offsets == nullptr) {
    strip.rows = register_rows - early;
    strip.places = 0xfedcba9876543210U >> 4 * early;
    return strip;
  }
  for (Index place = early; place < register_rows && row + strip.rows < gemm.rows; ++place) {
    if (row_of(gemm, row + strip.rows) == strip.start + place * stride)
      strip.places |= static_cast<std::uint64_t>(place) << 4 * strip.rows++;
  }
  return strip;
}

/// The part of `Gemm::upcoming` that is not yet fetched.
struct Fetcher {
  const Byte* next;
  const Byte* end;
  Index bytes_per_turn;

  FUSELET_INLINE void take_turn() {
    for (const Byte* stop = next + lesser<Index>(bytes_per_turn, end - next); next < stop;
         next += line_bytes) {
      __builtin_prefetch(next, 0, 2);
    }
  }
};

/// Multiplies `high` strips by `wide` vectors of the panel, from vector `first` on.
template <int high, int wide, int width>
FUSELET_INLINE void multiply(TileRegisters& tiles, const Gemm& gemm, Index words,
                             const Strip* strips, Index first, Fetcher& fetcher,
                             I32 (*sums)[register_rows][width]) {
  constexpr Index pitch = width * vector_bytes;
  const auto each = [](const auto& body) FUSELET_LAMBDA {
    repeat<high * wide>([&](auto i)
                            FUSELET_LAMBDA { body(Number<i / wide>{}, Number<i % wide>{}); });
  };
  each([&](auto y, auto x) FUSELET_LAMBDA { tiles.clear<y, x>(); });
  const Byte* const starts[] = {strips[0].start, strips[high - 1].start};
  const Index stride = gemm.row_stride;
  const Byte* weights = gemm.panel + first * vector_bytes;
  for (Index tap = 0; tap < gemm.tap_count; ++tap) {
    for (Index at = gemm.taps[tap], end = at + gemm.depth * 4; at != end; at += words * 4) {
      each([&](auto y, auto x) FUSELET_LAMBDA {
        if (x == 0) tiles.load_input<y>(starts[y] + at, stride);
        if (y == 0) tiles.load_weights<x>(weights + x * vector_bytes, pitch);
        tiles.multiply<y, x>();
      });
      weights += words * pitch;
      fetcher.take_turn();
    }
  }
  each([&](auto y, auto x)
           FUSELET_LAMBDA { tiles.store_sums<y, x>(&sums[y][0][first + x], pitch); });
}

template <int width>
[[gnu::noinline]] void finish_strip(const Gemm& gemm, const Strip& strip,
                                    const I32 (&products)[register_rows][width]) {
  constexpr int height = 4;
  I32 bias[width];
  FUSELET_UNROLL
  for (int v = 0; v < width; ++v)
    bias[v] = load<I32>(static_cast<const Byte*>(gemm.finish.bias) + v * vector_bytes);
  std::uint64_t places = strip.places;
  for (Index row = strip.first, end = row + strip.rows; row < end; row += height) {
    I32 sums[height][width];
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r, places >>= 4) {
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) sums[r][v] = wrapping_add(products[places & 15][v], bias[v]);
    }
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r) {
      if (gemm.row_terms == nullptr || row + r >= end) break;
      FUSELET_UNROLL
      for (I32& sum : sums[r]) sum = bits<I32>(bits<U32>(sum) + gemm.row_terms[row + r]);
    }
    finish_gemm_tile(sums, gemm, row, lesser<Index>(height, end - row));
  }
}

/// The words of depth for each product, which divide a run evenly, or 0 where dot products are
/// quicker.
FUSELET_INLINE Index words_per_product(const Gemm& gemm) {
  if (gemm.rows < register_rows || gemm.tap_count * gemm.depth < 16) return 0;
  for (Index words = lesser(gemm.depth, register_rows); words >= 6; --words) {
    if (gemm.depth % words == 0) return words;
  }
  return 0;
}

/// Whether a strip that starts early still lies within the input. With offsets, the last row need
/// not be a whole number of strides from the others.
FUSELET_INLINE bool holds_a_strip(const Gemm& gemm) {
  const Index strides = gemm.row_offsets == nullptr ? register_rows - 1 : register_rows;
  return gemm.row_stride > 0 &&
         row_of(gemm, gemm.rows - 1) - row_of(gemm, 0) >= strides * gemm.row_stride;
}

template <int width>
void gemm_in_registers(const Gemm& gemm) {
  const Index words = words_per_product(gemm);
  if (words == 0 || !holds_a_strip(gemm)) return FUSELET_TIER::gemm<UsualTile<Quads>, width>(gemm);
  TileRegisters tiles(words);
  const Index turns = (gemm.rows + 2 * register_rows - 1) / (2 * register_rows) *
                      ((width + 1) / 2) * gemm.tap_count * (gemm.depth / words);
  Fetcher fetcher{gemm.upcoming, gemm.upcoming + gemm.upcoming_bytes,
                  lesser(gemm.upcoming_bytes / turns + 1, 32 * line_bytes)};
  I32 sums[2][register_rows][width];
  for (Index row = 0; row < gemm.rows;) {
    Strip strips[2];
    int count = 0;
    for (; count < 2 && row < gemm.rows; row += strips[count++].rows)
      strips[count] = strip_from(gemm, row);
    repeat<(width + 1) / 2>([&](auto half) FUSELET_LAMBDA {
      constexpr int wide = lesser(width - 2 * half, 2);
      count == 2 ? multiply<2, wide>(tiles, gemm, words, strips, 2 * half, fetcher, sums)
                 : multiply<1, wide>(tiles, gemm, words, strips, 2 * half, fetcher, sums);
    });
    for (int i = 0; i < count; ++i) finish_strip(gemm, strips[i], sums[i]);
  }
}

}  // namespace

void add_amx_kernels(Kernels& table) {
  table.quads.best_rows = 384;
  repeat<UsualTile<Quads>::widest>([&](auto i) { table.quads.gemm[i] = gemm_in_registers<i + 1>; });
}

}  // namespace fuselet::kernels::FUSELET_TIER
