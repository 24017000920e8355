// The bytes of a model's file.
#pragma once

#include <filesystem>
#include <span>

#include "base/buffer.h"

namespace fuselet {

class MappedFile {
 public:
  /// Maps a regular file. Throws `Error` with the cause, but without the path.
  explicit MappedFile(const std::filesystem::path& path);
  /// Holds a copy of `bytes` instead.
  explicit MappedFile(std::span<const std::byte> bytes);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  /// Takes the whole pages within `part` out of the resident set. They stay readable.
  void release(std::span<const std::byte> part) const;

 private:
  std::span<const std::byte> bytes_;
  Buffer copy_;
};

using FilePtr = std::shared_ptr<const MappedFile>;

}  // namespace fuselet
