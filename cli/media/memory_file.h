// A file's bytes, for a library that reads them through callbacks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string_view>

namespace fuselet::cli {

/// The functions take a pointer to it, and count in the library's own type.
struct MemoryFile {
  std::string_view bytes;
  std::size_t position = 0;

  template <class Count>
  static Count size(void* self) {
    return static_cast<MemoryFile*>(self)->bytes.size();
  }

  template <class Count>
  static Count read(void* self, void* to, Count count) {
    auto& [bytes, position] = *static_cast<MemoryFile*>(self);
    const std::size_t copied = bytes.copy(static_cast<char*>(to), count, position);
    position += copied;
    return copied;
  }

  /// It stops at either end.
  template <class Count>
  static Count seek(void* self, Count offset, int from) {
    auto& [bytes, position] = *static_cast<MemoryFile*>(self);
    const std::int64_t size = std::ssize(bytes);
    const std::int64_t start = from == SEEK_SET ? 0 : (from == SEEK_CUR ? position : bytes.size());
    position = start + std::clamp(static_cast<std::int64_t>(offset), -start, size - start);
    return position;
  }
};

}  // namespace fuselet::cli
