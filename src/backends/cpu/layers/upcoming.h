// Memory that will be needed soon. Products fetch it into the cache, chunk by chunk.
#pragma once

#include <algorithm>
#include <span>

#include "base/buffer.h"

namespace fuselet::cpu {

struct Upcoming {
  const std::byte* data = nullptr;
  int64_t run_bytes = 0;
  int64_t stride = 0;
  int64_t runs = 0;
  /// Of the first run.
  int64_t fetched = 0;
};

/// Takes up to `bytes`, and returns the last chunk of them, for the caller to fetch. A few short
/// runs before that are fetched here.
inline std::span<const std::byte> take_upcoming(std::span<Upcoming> list, int64_t bytes) {
  int64_t burst = 48 * buffer_alignment;
  for (Upcoming& memory : list) {
    while (memory.runs > 0) {
      const int64_t size = std::min(bytes, memory.run_bytes - memory.fetched);
      const std::span chunk(memory.data + memory.fetched, size);
      if ((memory.fetched += size) == memory.run_bytes)
        memory = {memory.data + memory.stride, memory.run_bytes, memory.stride, memory.runs - 1};
      if ((bytes -= size) == 0 || (burst -= size) < 0) return chunk;
      for (int64_t at = 0; at < size; at += buffer_alignment) __builtin_prefetch(&chunk[at], 0, 2);
    }
  }
  return {};
}

}  // namespace fuselet::cpu
