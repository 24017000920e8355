#include "base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <new>

#include "base/text.h"

namespace fuselet {

void require_memory(int64_t bytes) {
  static const int64_t limit =
      std::min<int64_t>(int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE),
                        std::numeric_limits<ptrdiff_t>::max());
  require(bytes >= 0 && bytes <= limit, "{} bytes are needed, but this machine's memory has {}",
          bytes, limit);
}

Buffer::Buffer(int64_t size) : size_(size) {
  require_memory(size);
  data_.reset(static_cast<std::byte*>(operator new(
      static_cast<size_t>(size), std::align_val_t{buffer_alignment}, std::nothrow)));
  require(data_ != nullptr, "out of memory: could not allocate {} bytes", size);
}

void Buffer::reserve(int64_t size) {
  if (data_ && size <= size_) return;
  *this = Buffer();
  *this = Buffer(size);
}

void Buffer::populate() const {
#ifdef MADV_POPULATE_WRITE
  static const int64_t page = sysconf(_SC_PAGESIZE);
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(data()) % page);
  if (size_ >= 4 * page) madvise(data() + skipped, size_ - skipped, MADV_POPULATE_WRITE);
#endif
}

SharedBytes Buffer::share() && { return {std::move(data_)}; }

void Buffer::Free::operator()(std::byte* data) const {
  operator delete(data, std::align_val_t{buffer_alignment});
}

}  // namespace fuselet
