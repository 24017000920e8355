#include "import/common/archive.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "base/text.h"

namespace fuselet {
namespace {

std::string_view part_of(std::string_view whole, uint64_t offset, uint64_t size) {
  require(offset <= whole.size() && size <= whole.size() - offset,
          "the ZIP archive is cut off or damaged");
  return whole.substr(offset, size);
}

/// A little-endian field of two or four bytes.
uint64_t field_at(std::string_view whole, uint64_t offset, size_t size) {
  uint32_t number = 0;
  std::memcpy(&number, part_of(whole, offset, size).data(), size);
  return number;
}

}  // namespace

// The offsets are those of the ZIP format's "end of central directory record", "central directory
// header" and "local file header".
std::vector<ArchiveEntry> archive_entries(std::span<const std::byte> file) {
  const std::string_view whole(reinterpret_cast<const char*>(file.data()), file.size());
  const size_t tail = whole.size() - std::min<size_t>(whole.size(), 22 + UINT16_MAX);
  size_t end = whole.substr(tail).rfind("PK\x05\x06");
  if (end == std::string_view::npos || (end += tail) + 22 > whole.size() ||
      end + 22 + field_at(whole, end + 20, 2) != whole.size())
    return {};
  // Offsets may leave out what comes before the archive.
  uint64_t header = end - field_at(whole, end + 12, 4);
  const uint64_t start = header - field_at(whole, end + 16, 4);
  std::vector<ArchiveEntry> entries(field_at(whole, end + 10, 2));
  for (ArchiveEntry& entry : entries) {
    require(part_of(whole, header, 46).starts_with("PK\x01\x02"),
            "the ZIP archive is damaged, or of 4 GiB or more");
    const uint64_t local = start + field_at(whole, header + 42, 4);
    const uint64_t data =
        local + 30 + field_at(whole, local + 26, 2) + field_at(whole, local + 28, 2);
    entry = {part_of(whole, header + 46, field_at(whole, header + 28, 2)),
             std::as_bytes(std::span(part_of(whole, data, field_at(whole, header + 20, 4)))),
             field_at(whole, header + 10, 2) != 0};
    header +=
        46 + entry.name.size() + field_at(whole, header + 30, 2) + field_at(whole, header + 32, 2);
  }
  return entries;
}

}  // namespace fuselet
