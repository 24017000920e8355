// AMX's eight registers of 16 rows, as two by two of sums, two of input and two of weights.
#pragma once

#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {

inline constexpr Index register_rows = 16;

/// A row of sums or weights is a vector. Each product takes `words` words of depth: so many lie in
/// a row of input, and so many rows have the weights.
class TileRegisters {
 public:
#ifndef FUSELET_EMULATED
  /// The registers keep their shapes afterwards, since setting those takes as long as 16 products.
  /// Other code on the thread may have changed them, so they are read back and compared.
  FUSELET_INLINE explicit TileRegisters(Index words) {
    // The first palette, then the bytes in a row of each register, then their rows.
    const auto input_bytes = static_cast<std::uint64_t>(words * 4 * 0x10001);
    const auto weight_rows = static_cast<std::uint64_t>(words * 0x101);
    const Vector<std::uint64_t> wanted{1,
                                       0,
                                       0x0040'0040'0040'0040,
                                       0x0040'0040'0000'0000 | input_bytes,
                                       0,
                                       0,
                                       0x1010'1010'1010 | weight_rows << 48,
                                       0};
    Vector<std::uint64_t> present;
    asm volatile("sttilecfg %0" : "=m"(present));
    if (_mm512_cmpneq_epi32_mask(V::raw(present), V::raw(wanted)) != 0)
      asm volatile("ldtilecfg %0" : : "m"(wanted));
  }

  template <int y, int x>
  FUSELET_INLINE void clear() {
    asm volatile("tilezero %%tmm%c0" : : "i"(2 * y + x));
  }
  template <int y>
  FUSELET_INLINE void load_input(const Byte* from, Index stride) {
    load_rows<4 + y>(from, stride);
  }
  template <int x>
  FUSELET_INLINE void load_weights(const Byte* from, Index stride) {
    load_rows<6 + x>(from, stride);
  }
  template <int y, int x>
  FUSELET_INLINE void multiply() {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(2 * y + x), "i"(4 + y), "i"(6 + x));
  }
  template <int y, int x>
  FUSELET_INLINE void store_sums(void* to, Index stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1)"
                 :
                 : "r"(to), "r"(stride), "i"(2 * y + x)
                 : "memory");
  }

 private:
  template <int number>
  FUSELET_INLINE static void load_rows(const Byte* from, Index stride) {
    asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(number) : "memory");
  }
#else
  explicit TileRegisters(Index words) : words_(words) {}

  template <int y, int x>
  void clear() {
    for (I32& row : sums_[y][x]) row = I32{};
  }
  template <int y>
  void load_input(const Byte* from, Index stride) {
    for (Index r = 0; r < register_rows; ++r)
      __builtin_memcpy(&inputs_[y][r], from + r * stride, words_ * 4);
  }
  template <int x>
  void load_weights(const Byte* from, Index stride) {
    for (Index word = 0; word < words_; ++word) weights_[x][word] = load<I32>(from + word * stride);
  }
  template <int y, int x>
  void multiply() {
    for (Index r = 0; r < register_rows; ++r) {
      for (Index word = 0; word < words_; ++word)
        sums_[y][x][r] =
            V::dot_quads(sums_[y][x][r], splat(inputs_[y][r][word]), weights_[x][word]);
    }
  }
  template <int y, int x>
  void store_sums(void* to, Index stride) {
    for (Index r = 0; r < register_rows; ++r)
      store(static_cast<Byte*>(to) + r * stride, sums_[y][x][r]);
  }

 private:
  Index words_;
  I32 sums_[2][2][register_rows];
  I32 inputs_[2][register_rows];
  I32 weights_[2][register_rows];
#endif
};

}  // namespace fuselet::kernels::FUSELET_TIER
