// Numbers in a file's headers.
#pragma once

#include <cstdint>
#include <string_view>

namespace fuselet::cli {

struct Bytes {
  std::string_view text;
  bool is_big_endian = false;

  /// Reads an unsigned number of `size` bytes at offset `at`. Returns 0 if it lies past the end.
  [[nodiscard]] std::uint64_t number(std::uint64_t at, std::size_t size) const {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < size && at + size <= text.size(); ++i)
      value =
          value << 8 | static_cast<unsigned char>(text[at + (is_big_endian ? i : size - 1 - i)]);
    return value;
  }
};

}  // namespace fuselet::cli
