#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <system_error>

#include "base/text.h"

namespace fuselet {
namespace {

[[noreturn]] void fail_with_errno(std::string_view action) {
  fail("cannot {} the file: {}", action, std::generic_category().message(errno));
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_with_errno("open");
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor,
                                                                [](const int* d) { close(*d); });
  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail_with_errno("read");
  require(!S_ISDIR(status.st_mode), "it is a directory, not a file");
  require(S_ISREG(status.st_mode), "it is not a regular file");
  require(status.st_size <= std::numeric_limits<ptrdiff_t>::max(),
          "the file does not fit the address space");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  const void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) fail_with_errno("map");
  bytes_ = {static_cast<const std::byte*>(address), size};
}

MappedFile::MappedFile(std::span<const std::byte> bytes) : copy_(std::ssize(bytes)) {
  std::copy_n(bytes.data(), bytes.size(), copy_.data());
  bytes_ = {copy_.data(), bytes.size()};
}

MappedFile::~MappedFile() {
  if (copy_.data() == nullptr && !bytes_.empty()) {
    munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  }
}

void MappedFile::release(std::span<const std::byte> part) const {
  if (copy_.data() != nullptr) return;
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t offset = part.data() - bytes_.data();
  const int64_t first = round_up(offset, page);
  const int64_t last = (offset + std::ssize(part)) / page * page;
  if (first < last)
    madvise(const_cast<std::byte*>(bytes_.data()) + first, last - first, MADV_DONTNEED);
}

}  // namespace fuselet
