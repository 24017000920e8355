#include "base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include <algorithm>
#include <utility>
#include "base/text.h"

namespace fuselet {

Buffer::Buffer(int64_t size) : Buffer(size, false) {}

Buffer Buffer::sparse(int64_t size) { return {size, size > 0}; }

Buffer::Buffer(int64_t size, bool is_mapped)
    : data_(nullptr, Free{current_budget(), size, is_mapped}) {
  std::atomic<int64_t>& held = data_.get_deleter().budget->held_bytes;
  require_memory(size);
  require_memory(held + size);
  const auto bytes = static_cast<size_t>(size);
  void* const memory =
      is_mapped ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                : operator new(bytes, std::align_val_t{buffer_alignment}, std::nothrow);
  require(memory != nullptr && memory != MAP_FAILED, "out of memory: could not allocate {} bytes",
          size);
  data_.reset(static_cast<std::byte*>(memory));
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
  // Huge pages are quicker still, to map and to read.
  if (bytes >= 4 << 20) madvise(data() + skipped, (bytes - skipped) / page * page, MADV_HUGEPAGE);
  if (bytes >= 4 * page) madvise(data() + skipped, bytes - skipped, MADV_POPULATE_WRITE);
#endif
}

SharedBytes Buffer::share() && { return {std::move(data_)}; }

void Buffer::leave_budget() {
  Free& free = data_.get_deleter();
  if (const BudgetPtr budget = std::exchange(free.budget, nullptr))
    budget->held_bytes -= free.bytes;
}

void Buffer::Free::operator()(std::byte* data) const {
  if (budget) budget->held_bytes -= bytes;
  if (is_mapped) {
    munmap(data, static_cast<size_t>(bytes));
  } else {
    operator delete(data, std::align_val_t{buffer_alignment});
  }
}

}  // namespace fuselet
