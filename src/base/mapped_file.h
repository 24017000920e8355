// The bytes of a model's file.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "base/buffer.h"

namespace fuselet {

class MappedFile {
 public:
  /// Takes a private copy of a regular file, which nothing done to that file can change. The copy
  /// of a large one is a file without a name, whose pages the system can drop and read again.
  /// `in_place` maps the file itself. Throws `Error` with the cause, but without the path.
  /// `role` tells it from the model's other files.
  explicit MappedFile(const std::filesystem::path& path, bool in_place = false,
                      std::string_view role = {});
  using Attachments = std::map<std::string, std::span<const std::byte>>;
  /// Holds a copy of `bytes` instead. `attachments` stand for the files that such a model names.
  /// Unless they are `borrowed`, it takes a private copy of them, as of a file.
  explicit MappedFile(std::span<const std::byte> bytes, Attachments attachments = {},
                      bool borrowed = false);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  [[nodiscard]] bool is_in_place() const { return is_in_place_; }

  [[nodiscard]] const Attachments& attachments() const { return attachments_; }

  /// A number for a place in it, which is the same in every process unless that is in an
  /// attachment.
  [[nodiscard]] uint64_t identity_of(const void* place) const;

  /// Takes the whole pages within `part` out of the resident set. They stay readable.
  void release(std::span<const std::byte> part) const;

 private:
  std::span<const std::byte> bytes_;
  Buffer copy_;
  Attachments attachments_;
  Buffer attachments_copy_;
  /// What is mapped from a file: `bytes_`, the attachments or nothing.
  std::span<const std::byte> mapping_;
  bool is_in_place_ = false;
  uint64_t role_ = 0;
};

using FilePtr = std::shared_ptr<const MappedFile>;

}  // namespace fuselet
