// The directory of a ZIP archive, in which MediaPipe bundles its models.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace fuselet {

/// Its views point into the archive.
struct ArchiveEntry {
  std::string_view name{};
  std::span<const std::byte> bytes{};
  /// MediaPipe's tools never compress, since it reads the entries where they lie.
  bool is_compressed = false;
};

/// Empty unless `file` ends as an archive does. Throws if the archive is damaged.
std::vector<ArchiveEntry> archive_entries(std::span<const std::byte> file);

}  // namespace fuselet
