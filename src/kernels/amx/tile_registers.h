// AMX's eight matrix registers, as two by two of sums, two of input and two of weights.
#pragma once

#include "kernels/words.h"

namespace fuselet::kernels::FUSELET_TIER {

inline constexpr Index register_rows = 16;

/// Sums and input have `rows` rows. Each product takes `words` words of depth: so many lie in a row
/// of input, and so many rows have the weights. A row of sums or weights is a vector.
template <class Kind>
class TileRegisters {
 public:
  const Index rows;
  const Index words;

#ifndef FUSELET_EMULATED
  /// The registers keep their shapes afterwards, since setting those takes as long as 16 products.
  /// Other code on the thread may have changed them, so they are read back and compared.
  FUSELET_INLINE TileRegisters(Index row_count, Index word_count)
      : rows(row_count), words(word_count) {
    // The first palette, then 16 bits for each register's bytes in a row, then 8 for its rows.
    const Index other_bytes = 0x0040'0040'0000'0000 | words * 4 * 0x0001'0001;
    const Index heights = words * 0x0101'0000'0000'0000 | rows * 0x0101'0101'0101;
    const V::Raw wanted{1, 0, 0x0040'0040'0040'0040, other_bytes, 0, 0, heights, 0};
    V::Raw present;
    asm volatile("sttilecfg %0" : "=m"(present));
    if (_mm512_cmpneq_epi32_mask(present, wanted) != 0)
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
    if constexpr (Kind::is_integer) {
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(2 * y + x), "i"(4 + y), "i"(6 + x));
    } else {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(2 * y + x), "i"(4 + y), "i"(6 + x));
    }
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
  TileRegisters(Index row_count, Index word_count) : rows(row_count), words(word_count) {}

  template <int y, int x>
  void clear() {
    for (Sums& row : sums_[y][x]) row = Sums{};
  }
  template <int y>
  void load_input(const Byte* from, Index stride) {
    for (Index r = 0; r < rows; ++r) __builtin_memcpy(&inputs_[y][r], from + r * stride, words * 4);
  }
  template <int x>
  void load_weights(const Byte* from, Index stride) {
    for (Index word = 0; word < words; ++word) weights_[x][word] = load<Sums>(from + word * stride);
  }
  template <int y, int x>
  void multiply() {
    for (Index r = 0; r < rows; ++r) {
      for (Index word = 0; word < words; ++word) {
        sums_[y][x][r] =
            Kind::add(sums_[y][x][r], bits<Sums>(splat(inputs_[y][r][word])), weights_[x][word]);
      }
    }
  }
  template <int y, int x>
  void store_sums(void* to, Index stride) {
    for (Index r = 0; r < rows; ++r) store(static_cast<Byte*>(to) + r * stride, sums_[y][x][r]);
  }

 private:
  using Sums = typename Kind::Sums;
  Sums sums_[2][2][register_rows];
  I32 inputs_[2][register_rows];
  Sums weights_[2][register_rows];
#endif
};

}  // namespace fuselet::kernels::FUSELET_TIER
