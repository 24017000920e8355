#include "kernels/families.h"
#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// Copies a short row as chunks of a fixed size, of which the last may overlap the one before.
template <Index chunk, class Source>
FUSELET_INLINE void copy_rows(const Rows& block, const Source& source) {
  if constexpr (chunk > 1) {
    if (block.count < chunk) return copy_rows<chunk / 2>(block, source);
  }
  const Index last = block.count - chunk;
  for (Index row = 0; row < block.rows; ++row) {
    const Byte* from = block.from + source(row) * block.from_stride;
    Byte* to = block.to + row * block.to_stride;
    if (chunk == vector_bytes && last > 1024) {
      __builtin_memcpy(to, from, block.count);
      continue;
    }
    using Chunk = Vector<std::uint8_t, chunk>;
    if (chunk < vector_bytes && last > 0) store(to, load<Chunk>(from));
    for (Index at = 0; chunk == vector_bytes && at < last; at += chunk)
      store(to + at, load<Chunk>(from + at));
    store(to + last, load<Chunk>(from + last));
  }
}

void copy(const Rows& args) {
  Rows block = args;
  if (block.from_stride == block.count && block.to_stride == block.count) {
    block.count *= block.rows;
    block.rows = 1;
  }
  if (block.count > 0) copy_rows<vector_bytes>(block, [](Index row) { return row; });
}

void pick(const Rows& args, const std::int32_t* sources) {
  const Rows block = args;
  copy_rows<vector_bytes>(block, [&](Index row) { return sources[row]; });
}

template <class T>
void shuffle_rows(const Rows& args, const Shuffle& shuffle) {
  const Rows block = args;
  repeat<4>([&](auto last) FUSELET_LAMBDA {
    constexpr int inputs = last + 1;
    if (shuffle.inputs != inputs) return;
    T indices[inputs];
    Index offsets[inputs];
    FUSELET_UNROLL
    for (int chunk = 0; chunk < inputs; ++chunk) {
      indices[chunk] = load<T>(shuffle.indices[chunk]);
      offsets[chunk] = shuffle.from[chunk];
    }
    Byte* to = block.to + shuffle.to;
    for (Index row = 0; row < block.rows; ++row) {
      T result{};
      FUSELET_UNROLL
      for (int chunk = 0; chunk < inputs; ++chunk) {
        result |= V::permute(load<T>(block.from + row * block.from_stride + offsets[chunk]),
                             indices[chunk]);
      }
      store(to + row * block.to_stride, result);
    }
  });
}

/// Transposes a square of vectors: as many perfect shuffles as the side has bits.
template <class Row, int side>
FUSELET_INLINE void transpose_square(const Byte* from, Index from_stride, Byte* to,
                                     Index to_stride) {
  Row rows[side];
  FUSELET_UNROLL
  for (int r = 0; r < side; ++r) rows[r] = load<Row>(from + r * from_stride);
  FUSELET_UNROLL
  for (int round = 0; round < __builtin_ctz(side); ++round) {
    Row mixed[side];
    FUSELET_UNROLL
    for (int r = 0; r < side / 2; ++r) {
      mixed[2 * r] =
          shuffle<side, [](int i) { return i / 2 + i % 2 * side; }>(rows[r], rows[r + side / 2]);
      mixed[2 * r + 1] = shuffle<side, [](int i) { return (i + side) / 2 + i % 2 * side; }>(
          rows[r], rows[r + side / 2]);
    }
    FUSELET_UNROLL
    for (int r = 0; r < side; ++r) rows[r] = mixed[r];
  }
  FUSELET_UNROLL
  for (int r = 0; r < side; ++r) store(to + r * to_stride, rows[r]);
}

/// Interleaves `ways` rows into dense columns, such as the planes of an image into pixels.
template <class T, int ways>
void interleave(const Rows& block) {
  const Byte* __restrict from = block.from;
  T* __restrict to = reinterpret_cast<T*>(block.to);
  const Index stride = block.from_stride;
  for (Index i = 0, count = block.count; i < count; ++i) {
    FUSELET_UNROLL
    for (int way = 0; way < ways; ++way)
      to[i * ways + way] = load<T>(from + way * stride + i * Index{sizeof(T)});
  }
}

/// Transposes two squares of 16 bytes a side, one above the other. Loads put the rows side by side,
/// so that no shuffle has to cross from one 16 bytes to another.
template <class T>
FUSELET_INLINE void transpose_strip(const Byte* from, Index from_stride, Byte* to,
                                    Index to_stride) {
  constexpr int side = 16 / sizeof(T);
  Vector<T, 32> rows[side];
  FUSELET_UNROLL
  for (int r = 0; r < side; ++r) {
    rows[r] = shuffle<2 * side, [](int i) { return i; }>(
        load<Vector<T, 16>>(from + r * from_stride),
        load<Vector<T, 16>>(from + (r + side) * from_stride));
  }
  FUSELET_UNROLL
  for (int round = 0; round < __builtin_ctz(side); ++round) {
    Vector<T, 32> mixed[side];
    repeat<side>([&](auto r) FUSELET_LAMBDA {
      mixed[r] = shuffle<2 * side, interleaving<side, r % 2, 2 * side>>(rows[r / 2],
                                                                        rows[r / 2 + side / 2]);
    });
    FUSELET_UNROLL
    for (int r = 0; r < side; ++r) rows[r] = mixed[r];
  }
  FUSELET_UNROLL
  for (int r = 0; r < side; ++r) store(to + r * to_stride, rows[r]);
}

/// Covers the matrix with tiles, of which the last in each direction overlap their neighbours.
template <Index size, Index height, Index width, auto transpose_tile>
FUSELET_INLINE void cover_with_tiles(const Rows& block) {
  // So many rows stay in the first-level cache until all their columns are done.
  constexpr Index band = 128;
  for (Index first = 0; first < block.rows; first += band) {
    for (Index left = 0; left < block.count; left += width) {
      const Index column = lesser(left, block.count - width);
      for (Index top = first; top < lesser(first + band, block.rows); top += height) {
        const Index row = lesser(top, block.rows - height);
        transpose_tile(block.from + row * block.from_stride + column * size, block.from_stride,
                       block.to + column * block.to_stride + row * size, block.to_stride);
      }
    }
  }
}
template <class T, int side>
void transpose(const Rows& args) {
  const Rows block = args;
  constexpr Index size = sizeof(T);
  if constexpr (vector_bytes >= 32 && side * size == 16 && size > 1) {
    if (block.rows >= 2 * side && block.count >= side)
      return cover_with_tiles<size, 2 * side, side, transpose_strip<T>>(block);
  }
  if (block.rows >= side && block.count >= side)
    return cover_with_tiles<size, side, side, transpose_square<Vector<T, side * size>, side>>(
        block);
  if (block.to_stride == block.rows * size && block.rows == 2) return interleave<T, 2>(block);
  if (block.to_stride == block.rows * size && block.rows == 3) return interleave<T, 3>(block);
  if constexpr (side * size > 16) {
    transpose<T, 16 / size>(block);
  } else {
    const bool wide = block.count > block.rows;
    for (Index i = 0; i < (wide ? block.rows : block.count); ++i) {
      for (Index j = 0; j < (wide ? block.count : block.rows); ++j) {
        const Index row = wide ? i : j;
        const Index column = wide ? j : i;
        store(block.to + column * block.to_stride + row * size,
              load<T>(block.from + row * block.from_stride + column * size));
      }
    }
  }
}

}  // namespace

void add_movement(Kernels& table) {
  table.copy = copy;
  table.pick = pick;
  table.shuffle_words = shuffle_rows<I32>;
  table.shuffle_bytes = shuffle_rows<Vector<std::int8_t, 16>>;
  // Below AVX-512 a shuffle of two whole vectors takes several instructions.
  table.transpose_words = transpose < std::int32_t, lanes == 16 ? 16 : 4 > ;
  table.transpose_doubles = transpose<std::int64_t, 2>;
  table.transpose_bytes = transpose<std::uint8_t, 16>;
}

}  // namespace fuselet::kernels::FUSELET_TIER
