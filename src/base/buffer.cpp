#include "base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include <algorithm>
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

void Buffer::grow(int64_t size) {
  if (data_ && size <= this->size()) return;
  const int64_t room = limits().max_memory_bytes - current_budget()->held_bytes;
  reserve(data_ && size < room / 16 ? std::max(size, this->size() + this->size() / 4) : size);
}

void Buffer::populate([[maybe_unused]] int64_t bytes) const {
#ifdef MADV_POPULATE_WRITE
  static const int64_t page = sysconf(_SC_PAGESIZE);
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(data()) % page);
  if (bytes >= 4 * page) madvise(data() + skipped, bytes - skipped, MADV_POPULATE_WRITE);
#endif
}

SharedBytes Buffer::share() && { return {std::move(data_)}; }

void Buffer::Free::operator()(std::byte* data) const {
  if (budget) budget->held_bytes -= bytes;
  operator delete(data, std::align_val_t{buffer_alignment});
}

}  // namespace fuselet
