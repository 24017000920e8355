#include "base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "base/text.h"

namespace fuselet {

Buffer::Buffer(int64_t size) : data_(nullptr, Free{current_budget(), size}) {
  std::atomic<int64_t>& held = data_.get_deleter().budget->held_bytes;
  require_memory(size);
  require_memory(held + size);
  data_.reset(static_cast<std::byte*>(operator new(
      static_cast<size_t>(size), std::align_val_t{buffer_alignment}, std::nothrow)));
  require(data_ != nullptr, "out of memory: could not allocate {} bytes", size);
  held += size;
}

void Buffer::reserve(int64_t size) {
  if (data_ && size <= this->size()) return;
  data_.reset();
  *this = Buffer(size);
}

void Buffer::populate() const {
#ifdef MADV_POPULATE_WRITE
  static const int64_t page = sysconf(_SC_PAGESIZE);
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(data()) % page);
  if (size() >= 4 * page) madvise(data() + skipped, size() - skipped, MADV_POPULATE_WRITE);
#endif
}

SharedBytes Buffer::share() && { return {std::move(data_)}; }

void Buffer::Free::operator()(std::byte* data) const {
  if (budget) budget->held_bytes -= bytes;
  operator delete(data, std::align_val_t{buffer_alignment});
}

}  // namespace fuselet
