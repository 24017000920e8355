// A 64-bit hash, by which constants and packed weights are recognised. Only caches store it.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "base/sizes.h"

namespace fuselet {

class Digest {
 public:
  Digest& add(uint64_t word) {
    uint64_t mixed = (state_ ^ word) + 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    state_ = mixed ^ (mixed >> 31);
    return *this;
  }

  Digest& add(std::span<const std::byte> bytes) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
      uint64_t word = 0;
      std::memcpy(&word, bytes.data() + at, std::min(sizeof(word), bytes.size() - at));
      add(word);
    }
    return add(bytes.size());
  }

  Digest& add(std::string_view name) { return add(std::as_bytes(std::span(name))); }
  Digest& add(const Ints& ints) { return add(std::as_bytes(std::span(ints))); }

  [[nodiscard]] uint64_t value() const { return state_; }

 private:
  uint64_t state_ = 0;
};

}  // namespace fuselet
