#include "kernels/gemm.h"

#include "kernels/families.h"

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
std::int32_t convert(const Byte* __restrict from, Index count, const ByteFormat& format,
                     Byte* __restrict to) {
  using Weight = typename Kind::Weight;
  const int flip = format.flip;
  const int zero_point = format.zero_point;
  std::uint32_t sum = 0;
  for (Index i = 0; i < count; ++i) {
    const auto weight = static_cast<Weight>((static_cast<int>(from[i]) ^ flip) - zero_point);
    reinterpret_cast<Weight*>(to)[i] = weight;
    sum += static_cast<std::uint32_t>(weight);
  }
  return static_cast<std::int32_t>(sum);
}

template <class Kind>
void add_kind(ProductKernels& table) {
  add_gemms<Kind>(table);
  table.stage = stage<Kind>;
  table.convert = convert<Kind>;
}

}  // namespace

void add_integer_gemm(Kernels& table) {
  add_kind<Pairs>(table.pairs);
#if FUSELET_QUADS
  add_kind<Quads>(table.quads);
#endif
}

}  // namespace fuselet::kernels::FUSELET_TIER
