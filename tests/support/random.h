// Seeded choices that are the same with every standard library.
#pragma once

#include <initializer_list>

#include "base/sizes.h"

namespace fuselet::test {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// The high half of a 64-bit linear congruential generator.
  uint32_t word() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>(state_ >> 32);
  }

  /// Both ends included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(word() * static_cast<uint64_t>(high - low + 1) >> 32);
  }
  double uniform(double low, double high) { return low + (high - low) * word() * 0x1p-32; }
  bool one_in(int64_t count) { return between(1, count) == 1; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int64_t>(choices.size()) - 1)];
  }

 private:
  uint64_t state_;
};

}  // namespace fuselet::test
