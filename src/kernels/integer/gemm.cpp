#include "kernels/gemm.h"

#include "kernels/families.h"

#if !FUSELET_QUADS && FUSELET_VECTOR_BYTES >= 32
#include "kernels/tiles/twin.h"
#endif

namespace fuselet::kernels::FUSELET_TIER {
namespace {

template <class Kind>
void stage(const Rows& block, int flip) {
  constexpr Index size = sizeof(typename Kind::Weight);
  const bool dense = block.from_stride == block.count && block.to_stride == block.count * size;
  const Index count = dense ? block.count * block.rows : block.count;
  for (Index row = 0; row < (dense ? 1 : block.rows); ++row) {
    const Byte* from = block.from + row * block.from_stride;
    Byte* to = block.to + row * block.to_stride;
    for_vectors<vector_bytes / size>(count, [&](Index at, Index some) FUSELET_LAMBDA {
      const auto bytes =
          load_bytes<vector_bytes / size>(from + at, some) ^ static_cast<std::uint8_t>(flip);
      if constexpr (size == 1) {
        store_bytes(to + at, bytes, some);
      } else {
        store_bytes(to + at * size, bits<U8>(V::widen(bytes)), some * size);
      }
    });
  }
}

template <class Kind>
std::int32_t convert(const Byte* from, Index count, const ByteFormat& format, Byte* to) {
  constexpr Index size = sizeof(typename Kind::Weight);
  const U8 flip = splat_byte(format.flip);
  const int zero_point = format.zero_point;
  // The few taps of a depthwise filter are not worth a vector.
  if (count < 32) {
    std::int32_t sum = 0;
    for (Index i = 0; i < count; ++i) {
      const int weight = (static_cast<int>(from[i]) ^ format.flip) - zero_point;
      store(to + i * size, static_cast<typename Kind::Weight>(weight));
      sum += weight;
    }
    return sum;
  }
  I32 sums{};
  for_vectors<vector_bytes / size>(count, [&](Index at, Index some) FUSELET_LAMBDA {
    U8 weights = load_bytes(from + at, some) ^ flip;
    if constexpr (size == 1) {
      weights -= splat_byte(zero_point);
    } else {
      weights = bits<U8>(V::widen(part_of<0, vector_bytes / 2>(weights)) -
                         static_cast<std::uint16_t>(zero_point));
    }
    store_bytes(to + at * size, weights, some * size);
    if (some < vector_bytes / size) weights = load_bytes(to + at * size, some * size);
    sums = Kind::add(sums, splat(size == 1 ? 0x01010101 : 0x00010001), bits<I32>(weights));
  });
  return sum_of_lanes(sums);
}

void widen_weights(const Byte* from, Index count, Byte* to) {
  for (Index at = 0; at < count; at += PairsOfBytes::weight_bytes)
    store(to + 2 * at, PairsOfBytes::load_weights<I32>(from + at));
}

void arrange_pairs(Byte* stretch, Index vectors, Index depth) {
  for (Index i = 0; i < vectors * depth; ++i, stretch += vector_bytes)
    store(stretch, V::arrange_pairs(load<I32>(stretch)));
}

template <class Kind>
void add_kind(ProductKernels& table) {
  add_gemms<UsualTile<Kind>>(table);
  table.stage = stage<Kind>;
  table.convert = convert<Kind>;
}

template <class Simd>
void add_small_quads(Kernels& table) {
  if constexpr (requires { &Simd::dot_small_quads; }) add_kind<SmallQuads<Simd>>(table.small_quads);
}

}  // namespace

void add_integer_gemm(Kernels& table) {
  add_kind<Pairs>(table.pairs);
  using Tile = UsualTile<PairsOfBytes>;
  repeat<Tile::widest>([&](auto i) { table.pairs.gemm_of_bytes[i] = gemm<Tile, i + 1, 2>; });
  table.pairs.gemv_of_bytes = gemv<Tile>;
  table.pairs.widen_weights = widen_weights;
  if (V::planar_pairs) table.pairs.arrange = arrange_pairs;
  add_small_quads<V>(table);
#if FUSELET_QUADS
  add_kind<Quads>(table.quads);
  table.quads.signed_input = V::signed_quads;
#elif FUSELET_VECTOR_BYTES >= 32
  add_tiles<TwinTile>(table.twin_quads);
  table.twin_quads.stage = stage<Quads>;
  table.twin_quads.convert = convert<Quads>;
  table.twin_quads.split_twin = TwinTile::split_twin;
#endif
}

}  // namespace fuselet::kernels::FUSELET_TIER
