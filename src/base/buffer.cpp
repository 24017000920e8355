#include "base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <new>

#include "base/text.h"

namespace fuselet {

namespace {

/// Starts at a huge page. Null if there is no memory.
void* map_huge(int64_t size) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t length = round_up(size, page);
  void* mapped = mmap(nullptr, length + huge_page_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const int64_t skipped = -reinterpret_cast<uintptr_t>(mapped) % huge_page_bytes;
  std::byte* start = static_cast<std::byte*>(mapped) + skipped;
  if (skipped > 0) munmap(mapped, skipped);
  munmap(start + length, huge_page_bytes - skipped);
  madvise(start, length, MADV_HUGEPAGE);
  return start;
}

}  // namespace

void require_memory(int64_t bytes) {
  static const int64_t limit =
      std::min<int64_t>(int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE),
                        std::numeric_limits<ptrdiff_t>::max());
  require(bytes >= 0 && bytes <= limit, "{} bytes are needed, but this machine's memory has {}",
          bytes, limit);
}

Buffer::Buffer(int64_t size) : size_(size) {
  require_memory(size);
  void* data = size >= huge_page_bytes
                   ? map_huge(size)
                   : operator new(static_cast<size_t>(size), std::align_val_t{buffer_alignment},
                                  std::nothrow);
  data_ = {static_cast<std::byte*>(data), Free{size}};
  require(data_ != nullptr, "out of memory: could not allocate {} bytes", size);
}

void Buffer::reserve(int64_t size) {
  if (data_ && size <= size_) return;
  *this = Buffer();
  *this = Buffer(size);
}

SharedBytes Buffer::share() && { return {std::move(data_)}; }

void Buffer::Free::operator()(std::byte* data) const {
  if (size >= huge_page_bytes) {
    munmap(data, size);
  } else {
    operator delete(data, std::align_val_t{buffer_alignment});
  }
}

}  // namespace fuselet
