// Products are added in the order of their taps and never fused, so all tiers give the same bits.
#include "kernels/families.h"
#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

void blend(const Blend& args) {
  const Blend blend = args;
  const Rows& block = blend.rows;
  for (Index row = 0; row < block.rows; ++row) {
    const std::int32_t* sources = blend.sources + row * blend.taps;
    const float* weights = blend.weights + row * blend.taps;
    Byte* to = block.to + row * block.to_stride;
    const auto weighted_sum = [&](const auto& read) FUSELET_LAMBDA {
      auto sum = read(block.from + sources[0] * block.from_stride) * weights[0];
      for (Index tap = 1; tap < blend.taps; ++tap)
        sum += read(block.from + sources[tap] * block.from_stride) * weights[tap];
      return sum;
    };
    if (block.count == 1) {
      store(to, weighted_sum(load<float>));
      continue;
    }
    if (blend.taps == 2) {
      const Byte* upper = block.from + sources[0] * block.from_stride;
      const Byte* lower = block.from + sources[1] * block.from_stride;
      const F32 first = splat(weights[0]);
      const F32 second = splat(weights[1]);
      for_vectors(block.count, [&](Index at, Index some) FUSELET_LAMBDA {
        store_words(
            to + at * 4,
            load_words(upper + at * 4, some) * first + load_words(lower + at * 4, some) * second,
            some);
      });
      continue;
    }
    for_vectors(block.count, [&](Index at, Index some) FUSELET_LAMBDA {
      store_words(to + at * 4, weighted_sum([&](const Byte* from) FUSELET_LAMBDA {
                    return load_words(from + at * 4, some);
                  }),
                  some);
    });
  }
}

template <ChunkKind kind>
FUSELET_INLINE auto weighted_window(const Byte* window, const Byte* table) {
  if constexpr (kind == ChunkKind::vectors) {
    const I32 indices = V::widen(load<Vector<std::uint8_t, lanes>>(table));
    return bits<F32>(V::permute(load<I32>(window), indices)) * load<F32>(table + 16);
  } else {
    using Bytes = Vector<std::int8_t, 16>;
    using Four = Vector<float, 16>;
    return bits<Four>(V::permute(load<Bytes>(window), load<Bytes>(table))) * load<Four>(table + 16);
  }
}

/// The windows of `count` chunks side by side.
template <int count>
FUSELET_INLINE auto windows_of(const Byte* from, const std::int32_t* offsets) {
  if constexpr (count == 1) {
    return load<Vector<std::int32_t, 16>>(from + offsets[1]);
  } else {
    return shuffle<count * 4, [](int lane) { return lane; }>(
        windows_of<count / 2>(from, offsets), windows_of<count / 2>(from, offsets + count));
  }
}

template <int known_taps>
FUSELET_INLINE void resample_bytes(ResampledRow row) {
  constexpr int bundle = lanes / 4;
  const Index taps = known_taps > 0 ? known_taps : row.taps;
  for (; row.count > 0; --row.count, row.offsets += 2 * bundle) {
    __builtin_prefetch(row.from + row.offsets[1] + row.upcoming, 0, 2);
    const U8 windows = bits<U8>(windows_of<bundle>(row.from, row.offsets));
    const auto next_tap = [&]() FUSELET_LAMBDA {
      const I32 picked = bits<I32>(V::permute_sixteens(windows, load<U8>(row.tables)));
      row.tables += 2 * vector_bytes;
      return __builtin_convertvector(picked, F32) * load<F32>(row.tables - vector_bytes);
    };
    F32 sum = next_tap();
    for (Index tap = 1; tap < taps; ++tap) sum += next_tap();
    repeat<bundle>([&](auto chunk) FUSELET_LAMBDA {
      store(row.to + row.offsets[2 * chunk], part_of<4 * chunk, 4>(sum));
    });
  }
}

/// `known_taps` is 0 for any number.
template <ChunkKind kind, int known_taps>
FUSELET_INLINE void resample_with(const ResampledRow& args) {
  constexpr Index table_bytes = 16 + (kind == ChunkKind::vectors ? vector_bytes : 16);
  ResampledRow row = args;
  const Index taps = known_taps > 0 ? known_taps : row.taps;
  for (; row.count > 0; --row.count, row.offsets += 1 + taps, row.tables += taps * table_bytes) {
    const Byte* first = row.from + row.offsets[1];
    if (kind != ChunkKind::vectors) __builtin_prefetch(first + row.upcoming, 0, 2);
    auto sum = weighted_window<kind>(first, row.tables);
    for (Index tap = 1; tap < taps; ++tap)
      sum += weighted_window<kind>(row.from + row.offsets[1 + tap], row.tables + tap * table_bytes);
    store(row.to + row.offsets[0], sum);
  }
}

template <ChunkKind kind>
void resample(const ResampledRow& row) {
  if constexpr (kind == ChunkKind::bytes) {
    row.taps == 2 ? resample_bytes<2>(row) : resample_bytes<0>(row);
  } else {
    row.taps == 2 ? resample_with<kind, 2>(row) : resample_with<kind, 0>(row);
  }
}

}  // namespace

void add_resampling(Kernels& table) {
  table.blend = blend;
  repeat<3>([&](auto kind) { table.resample[kind] = resample<static_cast<ChunkKind>(int{kind})>; });
}

}  // namespace fuselet::kernels::FUSELET_TIER
