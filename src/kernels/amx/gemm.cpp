// The GEMM of bytes and of bf16 on AMX. It reads the same panels as that on dot products.
#include "kernels/gemm.h"

#include "kernels/amx/tile_registers.h"
#include "kernels/families.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// What one register loads: places `row_stride` apart, of which some are the GEMM's rows from
/// `first` on. The others lie between its rows, and their sums are dropped.
struct Strip {
  const Byte* start;
  Index first;
  Index rows;
  /// Four bits for each row.
  std::uint64_t places;
};

/// The most places for which a strip that starts early still lies within the input. With offsets,
/// the last row need not be a whole number of strides from the others.
FUSELET_INLINE Index strip_height(const Gemm& gemm) {
  if (gemm.row_offsets == nullptr || gemm.rows == 1) return lesser(gemm.rows, register_rows);
  const Index span = gemm.row_offsets[gemm.rows - 1] - gemm.row_offsets[0];
  return span >= register_rows * gemm.row_stride ? register_rows
                                                 : greater<Index>(span / gemm.row_stride, 1);
}

FUSELET_INLINE Strip strip_from(const Gemm& gemm, Index row, Index height) {
  const Index stride = gemm.row_stride;
  Strip strip{row_of(gemm, row), row, 0, 0};
  // The last strip starts early, so as to end within the input.
  const Index room = row_of(gemm, gemm.rows - 1) - strip.start;
  const Index early = room < (height - 1) * stride ? height - 1 - room / stride : 0;
  strip.start -= early * stride;
  if (gemm.row_offsets == nullptr) {
    strip.rows = height - early;
    strip.places = 0xfedcba9876543210U >> 4 * early;
    return strip;
  }
  for (Index place = early; place < height && row + strip.rows < gemm.rows; ++place) {
    if (row_of(gemm, row + strip.rows) == strip.start + place * stride)
      strip.places |= static_cast<std::uint64_t>(place) << 4 * strip.rows++;
  }
  return strip;
}

/// The part of `Gemm::upcoming` that is not yet fetched.
struct Fetcher {
  const Byte* upcoming;
  Index bytes;
  Index bytes_per_turn;
  Index fetched = 0;

  FUSELET_INLINE void take_turn() {
    for (const Index end = lesser(fetched + bytes_per_turn, bytes); fetched < end;
         fetched += line_bytes) {
      __builtin_prefetch(upcoming + fetched, 0, 2);
    }
  }
};

/// Multiplies `high` strips by `wide` vectors of the panel, from vector `first` on.
template <int high, int wide, class Kind, int width>
FUSELET_INLINE void multiply(TileRegisters<Kind>& tiles, const Gemm& gemm, const Strip* strips,
                             Index first, Fetcher& fetcher,
                             typename Kind::Sums (*sums)[register_rows][width]) {
  constexpr Index pitch = width * vector_bytes;
  const auto each = [](const auto& body) FUSELET_LAMBDA {
    repeat<high * wide>([&](auto i)
                            FUSELET_LAMBDA { body(Number<i / wide>{}, Number<i % wide>{}); });
  };
  each([&](auto y, auto x) FUSELET_LAMBDA { tiles.template clear<y, x>(); });
  const Byte* const starts[] = {strips[0].start, strips[high - 1].start};
  const Index stride = gemm.row_stride;
  const Byte* weights = gemm.panel + first * vector_bytes;
  for (Index tap = 0; tap < gemm.tap_count; ++tap) {
    for (Index word = 0, at = gemm.taps[tap], depth = gemm.depth; word < depth;
         word += tiles.words) {
      each([&](auto y, auto x) FUSELET_LAMBDA {
        if (x == 0) tiles.template load_input<y>(starts[y] + at + word * 4, stride);
        if (y == 0)
          tiles.template load_weights<x>(weights + word * pitch + x * vector_bytes, pitch);
        tiles.template multiply<y, x>();
      });
      fetcher.take_turn();
    }
    weights += gemm.depth * pitch;
  }
  each([&](auto y, auto x)
           FUSELET_LAMBDA { tiles.template store_sums<y, x>(&sums[y][0][first + x], pitch); });
}

template <class Sums, int width>
[[gnu::noinline]] void finish_strip(const Gemm& gemm, const Strip& strip,
                                    const Sums (&products)[register_rows][width]) {
  constexpr int height = 4;
  Sums bias[width];
  FUSELET_UNROLL
  for (int v = 0; v < width; ++v)
    bias[v] = load<Sums>(static_cast<const Byte*>(gemm.finish.bias) + v * vector_bytes);
  std::uint64_t places = strip.places;
  for (Index row = strip.first, end = row + strip.rows; row < end; row += height) {
    Sums sums[height][width];
    FUSELET_UNROLL
    for (int r = 0; r < height; ++r, places >>= 4) {
      FUSELET_UNROLL
      for (int v = 0; v < width; ++v) sums[r][v] = wrapping_add(products[places & 15][v], bias[v]);
    }
    add_row_terms(sums, gemm, row, end - row);
    finish_gemm_tile(sums, gemm, row, lesser<Index>(height, end - row));
  }
}

/// The words for each product, which must divide a stretch evenly.
FUSELET_INLINE Index chunk_of(Index stretch_words) {
  Index words = lesser(stretch_words, register_rows);
  while (stretch_words % words != 0) --words;
  return words;
}

template <class Kind, int width>
void gemm_in_strips(const Gemm& gemm) {
  TileRegisters<Kind> tiles(strip_height(gemm), chunk_of(gemm.depth));
  constexpr int halves = (width + 1) / 2;
  const Index turns = (gemm.rows + 2 * register_rows - 1) / (2 * register_rows) * halves *
                      gemm.tap_count * (gemm.depth / tiles.words);
  Fetcher fetcher{gemm.upcoming, gemm.upcoming_bytes,
                  lesser(gemm.upcoming_bytes / turns + 1, 32 * line_bytes)};
  typename Kind::Sums sums[2][register_rows][width];
  for (Index row = 0; row < gemm.rows;) {
    Strip strips[2];
    int count = 0;
    for (; count < 2 && row < gemm.rows; row += strips[count++].rows)
      strips[count] = strip_from(gemm, row, tiles.rows);
    repeat<halves>([&](auto half) FUSELET_LAMBDA {
      constexpr int wide = lesser(width - 2 * half, 2);
      count == 2 ? multiply<2, wide>(tiles, gemm, strips, 2 * half, fetcher, sums)
                 : multiply<1, wide>(tiles, gemm, strips, 2 * half, fetcher, sums);
    });
    for (int i = 0; i < count; ++i) finish_strip(gemm, strips[i], sums[i]);
  }
}

/// Dot products are quicker on little work. Only exact sums can go either way by their rows: those
/// of floats would then depend on the number of threads.
template <int width>
void gemm_of_quads(const Gemm& gemm) {
  const bool gains =
      gemm.rows >= register_rows && gemm.tap_count * gemm.depth >= 16 && chunk_of(gemm.depth) >= 6;
  gains ? gemm_in_strips<Quads, width>(gemm) : FUSELET_TIER::gemm<UsualTile<Quads>, width>(gemm);
}

}  // namespace

void add_amx_kernels(Kernels& table) {
  repeat<UsualTile<Quads>::widest>([&](auto i) {
    table.quads.gemm[i] = gemm_of_quads<i + 1>;
    table.bfloats.gemm[i] = gemm_in_strips<Bfloats, i + 1>;
  });
  // Its sums would come in another order than those of more rows.
  table.bfloats.gemv = nullptr;
  table.quads.best_rows = table.bfloats.best_rows = 384;
  table.bfloats.beats_floats = [](Index words) { return chunk_of(words) >= 8; };
}

}  // namespace fuselet::kernels::FUSELET_TIER
