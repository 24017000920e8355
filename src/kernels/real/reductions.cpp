#include "kernels/families.h"
#include "kernels/simd/math.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

template <Fold fold>
struct FloatFold {
  using Total = F32;
  static constexpr Index width = lanes;
  static constexpr Index input_size = 4;
  static constexpr Index output_size = 4;

  FUSELET_INLINE static F32 start() {
    return splat(fold == Fold::sum ? 0
                                   : (fold == Fold::max ? -__builtin_inff() : __builtin_inff()));
  }
  FUSELET_INLINE static F32 combine(F32 total, F32 x) {
    if (fold == Fold::sum) return total + x;
    return fold == Fold::max ? max_or_nan(total, x) : min_or_nan(total, x);
  }
  FUSELET_INLINE static F32 read(const Byte* from, Index count, int /*flip*/) {
    return load_words(from, count);
  }
  FUSELET_INLINE static void write(Byte* to, F32 total, Index count, const Pooling& pool) {
    store_words(to, fold == Fold::sum ? total * pool.scale : total, count);
  }
};

template <Fold fold>
struct ByteExtreme {
  using Total = U8;
  static constexpr Index width = vector_bytes;
  static constexpr Index input_size = 1;
  static constexpr Index output_size = 1;

  FUSELET_INLINE static U8 start() { return splat_byte(fold == Fold::max ? 0 : 255); }
  FUSELET_INLINE static U8 combine(U8 total, U8 x) {
    return fold == Fold::max ? greater(total, x) : lesser(total, x);
  }
  FUSELET_INLINE static U8 read(const Byte* from, Index count, int flip) {
    return load_bytes(from, count) ^ splat_byte(flip);
  }
  FUSELET_INLINE static void write(Byte* to, U8 total, Index count, const Pooling& pool) {
    store_bytes(to, total ^ splat_byte(pool.flip), count);
  }
};

struct ByteSum {
  using Total = U32;
  static constexpr Index width = lanes;
  static constexpr Index input_size = 1;
  static constexpr Index output_size = 4;

  FUSELET_INLINE static U32 start() { return U32{}; }
  FUSELET_INLINE static U32 combine(U32 total, U32 x) { return total + x; }
  FUSELET_INLINE static U32 read(const Byte* from, Index count, int flip) {
    return bits<U32>(load_widened(from, count, flip));
  }
  FUSELET_INLINE static void write(Byte* to, U32 total, Index count, const Pooling& pool) {
    const auto cells = static_cast<std::uint32_t>(pool.counts[0] * pool.counts[1] * pool.counts[2]);
    store_words(to, bits<F32>(total - cells * static_cast<std::uint32_t>(pool.flip)), count);
  }
};

template <Fold fold>
struct Int16Fold {
  using Total = I32;
  static constexpr Index width = lanes;
  static constexpr Index input_size = 2;
  static constexpr Index output_size = fold == Fold::sum ? 8 : 2;

  FUSELET_INLINE static I32 start() {
    return splat(fold == Fold::sum ? 0 : (fold == Fold::max ? -32768 : 32767));
  }
  FUSELET_INLINE static I32 combine(I32 total, I32 x) {
    if (fold == Fold::sum) return total + x;
    return fold == Fold::max ? greater(total, x) : lesser(total, x);
  }
  FUSELET_INLINE static I32 read(const Byte* from, Index count, int flip) {
    const auto shorts =
        bits<Shorts>(load_bytes<lanes * 2>(from, count * 2)) ^ static_cast<std::uint16_t>(flip);
    return __builtin_convertvector((bits<Vector<std::int16_t, lanes * 2>>(shorts)), I32);
  }
  FUSELET_INLINE static void write(Byte* to, I32 total, Index count, const Pooling& pool) {
    const Index cells = pool.counts[0] * pool.counts[1] * pool.counts[2];
    for (Index i = 0; i < count; ++i) {
      fold == Fold::sum ? store(to + i * 8, total[i] + cells * pool.flip)
                        : store(to + i * 2, static_cast<std::int16_t>(total[i] ^ pool.flip));
    }
  }
};

/// Folds `vectors` vectors of channels of one output pixel, the last with `count` channels.
template <class Folder, int vectors>
FUSELET_INLINE void pool_channels(const Pooling& pool, const Byte* input, Byte* output,
                                  Index count) {
  typename Folder::Total totals[vectors];
  FUSELET_UNROLL
  for (auto& total : totals) total = Folder::start();
  for (Index i = 0; i < pool.counts[0]; ++i) {
    for (Index j = 0; j < pool.counts[1]; ++j) {
      const Byte* cell = input + i * pool.strides[0] + j * pool.strides[1];
      for (Index k = pool.counts[2]; k > 0; --k, cell += pool.strides[2]) {
        FUSELET_UNROLL
        for (int v = 0; v < vectors; ++v) {
          const Index some = v + 1 < vectors ? Folder::width : count;
          totals[v] = Folder::combine(
              totals[v],
              Folder::read(cell + v * Folder::width * Folder::input_size, some, pool.flip));
        }
      }
    }
  }
  FUSELET_UNROLL
  for (int v = 0; v < vectors; ++v) {
    Folder::write(output + v * Folder::width * Folder::output_size, totals[v],
                  v + 1 < vectors ? Folder::width : count, pool);
  }
}

template <class Folder>
void pool(const Pooling& args) {
  const Pooling pool = args;
  constexpr int most = 4;
  for (Index first = 0; first < pool.channels; first += most * Folder::width) {
    const Index channels = lesser(pool.channels - first, most * Folder::width);
    repeat<most>([&](auto whole) FUSELET_LAMBDA {
      if ((channels - 1) / Folder::width != whole) return;
      for (Index pixel = 0; pixel < pool.pixels; ++pixel) {
        pool_channels<Folder, whole + 1>(
            pool, pool.input + pixel * pool.input_step + first * Folder::input_size,
            pool.output + pixel * pool.output_stride + first * Folder::output_size,
            channels - whole * Folder::width);
      }
    });
  }
}

/// Floats are summed in parts of about this many, so that no term meets a total far larger than
/// itself.
constexpr Index longest_sum = 4096;

/// Windows that are one long line, as those of a reduction are, are cut into parts.
void sum_floats(const Pooling& args) {
  constexpr Index part = longest_sum / 8;
  if (args.counts[2] <= part) return pool<FloatFold<Fold::sum>>(args);
  for (Index pixel = 0; pixel < args.pixels; ++pixel) {
    for (Index first = 0; first < args.channels; first += part) {
      float sums[part];
      Pooling some = args;
      some.pixels = 1;
      some.channels = lesser(part, args.channels - first);
      some.output = reinterpret_cast<Byte*>(sums);
      some.scale = 1;
      double totals[part] = {};
      for (Index cell = 0; cell < args.counts[2]; cell += part) {
        some.input = args.input + pixel * args.input_step + first * 4 + cell * args.strides[2];
        some.counts[2] = lesser(part, args.counts[2] - cell);
        pool<FloatFold<Fold::sum>>(some);
        for (Index i = 0; i < some.channels; ++i) totals[i] += sums[i];
      }
      for (Index i = 0; i < some.channels; ++i)
        store(args.output + pixel * args.output_stride + (first + i) * 4,
              static_cast<float>(totals[i]) * args.scale);
    }
  }
}

/// Adds up `sum_of_part(first, count)` over `total` elements.
template <class Part>
FUSELET_INLINE float sum_in_parts(Index total, const Part& sum_of_part) {
  double sum = 0;
  for (Index first = 0; first < total; first += longest_sum)
    sum += sum_of_part(first, lesser(longest_sum, total - first));
  return static_cast<float>(sum);
}

template <Fold fold>
FUSELET_INLINE float fold_part(const Byte* row, Index count) {
  using Folder = FloatFold<fold>;
  F32 totals[4] = {Folder::start(), Folder::start(), Folder::start(), Folder::start()};
  Index at = 0;
  for (; at + 4 * lanes <= count; at += 4 * lanes) {
    FUSELET_UNROLL
    for (int v = 0; v < 4; ++v)
      totals[v] = Folder::combine(totals[v], load<F32>(row + (at + v * lanes) * 4));
  }
  F32 total =
      Folder::combine(Folder::combine(totals[0], totals[1]), Folder::combine(totals[2], totals[3]));
  for_vectors(count - at, [&](Index rest, Index some) FUSELET_LAMBDA {
    const F32 x = load_words(row + (at + rest) * 4, some);
    total = Folder::combine(total, some >= lanes || fold == Fold::sum
                                       ? x
                                       : (lane_numbers() < static_cast<int>(some) ? x : total));
  });
  return fold_lanes(total, Folder::combine);
}

template <Fold fold>
FUSELET_INLINE float fold_row(const Byte* row, Index count) {
  if (fold != Fold::sum || count <= longest_sum) return fold_part<fold>(row, count);
  return sum_in_parts(count, [&](Index first, Index some)
                                 FUSELET_LAMBDA { return fold_part<fold>(row + first * 4, some); });
}

/// Of the elements' distances from `mean`.
FUSELET_INLINE float sum_of_squares(const Byte* row, Index count, float mean) {
  return sum_in_parts(count, [&](Index first, Index part) FUSELET_LAMBDA {
    F32 squares{};
    for_vectors(part, [&](Index at, Index some) FUSELET_LAMBDA {
      F32 centred = load_words(row + (first + at) * 4, some) - mean;
      if (some < lanes) centred = lane_numbers() < static_cast<int>(some) ? centred : F32{};
      squares = V::fma(centred, centred, squares);
    });
    return sum_of_lanes(squares);
  });
}

template <Fold fold>
void fold_rows(const Rows& block, float scale) {
  for (Index row = 0; row < block.rows; ++row) {
    store(block.to + row * block.to_stride,
          fold_row<fold>(block.from + row * block.from_stride, block.count) * scale);
  }
}

/// The rows of a block add up from zero, and only whole blocks are added in double precision. So
/// the error does not grow with the number of rows.
void add_up_rows(const Rows& args, Byte* scratch) {
  constexpr Index block_rows = 16;
  const Rows block = args;
  const Index room = (block.count + lanes - 1) / lanes * lanes;
  auto* __restrict const totals = reinterpret_cast<double*>(scratch);
  auto* __restrict const bases = reinterpret_cast<float*>(totals + room);
  float* __restrict const sums = bases + room;
  __builtin_memset(scratch, 0, room * 16);
  for (Index row = 0; row < block.rows; ++row) {
    for_vectors(block.count, [&](Index at, Index some) FUSELET_LAMBDA {
      const F32 sum =
          load<F32>(sums + at) + load_words(block.from + row * block.from_stride + at * 4, some);
      store(sums + at, sum);
      store_words(block.to + row * block.to_stride + at * 4, load<F32>(bases + at) + sum, some);
    });
    if (row % block_rows != block_rows - 1) continue;
    for (Index i = 0; i < room; ++i) {
      bases[i] = static_cast<float>(totals[i] += sums[i]);
      sums[i] = 0;
    }
  }
}

/// Rows shorter than this are not worth a vector each.
constexpr Index shortest_vector_row = 5;

/// Sets each row to `apply(x, factor(fold of the row))`.
template <Fold fold, class Factor, class Apply>
FUSELET_INLINE void apply_fold(const Rows& block, const Factor& factor, const Apply& apply) {
  for (Index row = 0; row < block.rows; ++row) {
    const Byte* from = block.from + row * block.from_stride;
    Byte* to = block.to + row * block.to_stride;
    if (block.count < shortest_vector_row) {
      auto total = load<float>(from);
      for (Index i = 1; i < block.count; ++i) {
        total = fold == Fold::sum ? total + load<float>(from + i * 4)
                                  : greater(total, load<float>(from + i * 4));
      }
      total = factor(total);
      for (Index i = 0; i < block.count; ++i)
        store(to + i * 4, apply(load<float>(from + i * 4), total));
      continue;
    }
    const F32 total = splat(factor(fold_row<fold>(from, block.count)));
    for_vectors(block.count, [&](Index at, Index some) FUSELET_LAMBDA {
      store_words(to + at * 4, apply(load_words(from + at * 4, some), total), some);
    });
  }
}

/// The exponentials run over several rows at once, so short rows waste no lanes on them.
void softmax(const Rows& args, float beta) {
  const Index chunk = greater<Index>(2048 / args.count, 1);
  for (Index first = 0; first < args.rows; first += chunk) {
    Rows block = args;
    block.from += first * args.from_stride;
    block.to += first * args.to_stride;
    block.rows = lesser(chunk, args.rows - first);
    apply_fold<Fold::max>(
        block, [](float max) { return max; },
        [](auto x, auto max) FUSELET_LAMBDA { return x - max; });
    for_vectors(block.rows * block.count, [&](Index at, Index some) FUSELET_LAMBDA {
      store_words(block.to + at * 4, exp_of_negative(load_words(block.to + at * 4, some) * beta),
                  some);
    });
    block.from = block.to;
    block.from_stride = block.to_stride;
    apply_fold<Fold::sum>(
        block, [](float sum) { return 1 / sum; },
        [](auto x, auto share) FUSELET_LAMBDA { return x * share; });
  }
}

/// The variance comes from the centred values, so a large mean costs no precision.
void standardize(const Rows& args, float epsilon) {
  const Rows block = args;
  const float share = 1 / static_cast<float>(block.count);
  // Each row waits for two sums across lanes and a root, so several take each stage together.
  constexpr Index together = 4;
  for (Index first = 0; first < block.rows; first += together) {
    const Index rows = lesser(together, block.rows - first);
    const Byte* from = block.from + first * block.from_stride;
    float means[together];
    float scales[together];
    for (Index r = 0; r < rows; ++r)
      means[r] = fold_row<Fold::sum>(from + r * block.from_stride, block.count) * share;
    for (Index r = 0; r < rows; ++r)
      scales[r] =
          1 / __builtin_sqrtf(sum_of_squares(from + r * block.from_stride, block.count, means[r]) *
                                  share +
                              epsilon);
    for (Index r = 0; r < rows; ++r) {
      for_vectors(block.count, [&](Index at, Index some) FUSELET_LAMBDA {
        const F32 x = load_words(from + r * block.from_stride + at * 4, some);
        store_words(block.to + (first + r) * block.to_stride + at * 4, (x - means[r]) * scales[r],
                    some);
      });
    }
  }
}

void rms_normalize(const Rows& args, float epsilon) {
  const Rows block = args;
  for (Index row = 0; row < block.rows; ++row) {
    const Byte* from = block.from + row * block.from_stride;
    F32 squares{};
    for_vectors(block.count, [&](Index at, Index some) FUSELET_LAMBDA {
      const F32 x = load_words(from + at * 4, some);
      squares += x * x;
    });
    const float scale =
        1 / __builtin_sqrtf(sum_of_lanes(squares) / static_cast<float>(block.count) + epsilon);
    for_vectors(block.count, [&](Index at, Index some) FUSELET_LAMBDA {
      store_words(block.to + row * block.to_stride + at * 4,
                  load_words(from + at * 4, some) * scale, some);
    });
  }
}

void widen_range(const Byte* from, Index count, float* range) {
  // The second fold finds each part in the first-level cache.
  constexpr Index part = 2048;
  for (Index first = 0; first < count; first += part) {
    const Index some = lesser(part, count - first);
    range[0] = min_or_nan(splat(range[0]), splat(fold_row<Fold::min>(from + first * 4, some)))[0];
    range[1] = max_or_nan(splat(range[1]), splat(fold_row<Fold::max>(from + first * 4, some)))[0];
  }
}

template <Fold fold, class ByteFolder>
void add_fold(Kernels& table) {
  table.pool_floats[static_cast<int>(fold)] = pool<FloatFold<fold>>;
  table.pool_bytes[static_cast<int>(fold)] = pool<ByteFolder>;
  table.pool_int16[static_cast<int>(fold)] = pool<Int16Fold<fold>>;
  table.fold_rows[static_cast<int>(fold)] = fold_rows<fold>;
}

}  // namespace

void add_reductions(Kernels& table) {
  add_fold<Fold::sum, ByteSum>(table);
  add_fold<Fold::max, ByteExtreme<Fold::max>>(table);
  add_fold<Fold::min, ByteExtreme<Fold::min>>(table);
  table.add_up_rows = add_up_rows;
  table.pool_floats[static_cast<int>(Fold::sum)] = sum_floats;
  table.softmax = softmax;
  table.standardize = standardize;
  table.rms_normalize = rms_normalize;
  table.widen_range = widen_range;
}

}  // namespace fuselet::kernels::FUSELET_TIER
