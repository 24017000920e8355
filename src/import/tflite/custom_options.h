// Reads the options of a custom operator, and keeps track of what nothing has read.
#pragma once

#include <flatbuffers/flexbuffers.h>

#include <optional>
#include <set>

#include "import/tflite/file.h"

namespace fuselet::tflite {

/// Each operator chooses the encoding of its bytes: a FlexBuffer map, or a C struct.
class CustomOptionsReader {
 public:
  explicit CustomOptionsReader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  /// A number in the map. These throw if the key is missing and there is no `fallback`.
  float real(const char* key);
  int64_t integer(const char* key, std::optional<int64_t> fallback = {});

  /// The struct at the start of the bytes.
  template <class Struct>
  Struct leading() {
    require(bytes_.size() >= sizeof(Struct), "its options are cut off: they have only {} bytes",
            bytes_.size());
    Struct result{};
    std::memcpy(&result, bytes_.data(), sizeof(Struct));
    read_bytes_ = sizeof(Struct);
    return result;
  }
  /// Marks `count` bytes after that struct as unable to change a result. The caller says why.
  void ignore_bytes(size_t count) { read_bytes_ += count; }
  void ignore_all() { read_bytes_ = bytes_.size(); }

  /// Describes the first key, or the first byte other than 0, that was not read. Empty if none.
  [[nodiscard]] std::string unread() const;

 private:
  /// Null if the key is missing.
  flexbuffers::Reference find(const char* key);

  std::span<const std::byte> bytes_;
  size_t read_bytes_ = 0;
  /// A verified copy of the bytes, once they have been read as a map.
  std::vector<uint8_t> map_;
  std::set<std::string_view> read_keys_;
};

}  // namespace fuselet::tflite
