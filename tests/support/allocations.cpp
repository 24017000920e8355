#include "support/allocations.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<std::int64_t> allocations = 0;

void* allocate(std::size_t size, std::align_val_t alignment) noexcept {
  ++allocations;
  void* memory = nullptr;
  const std::size_t boundary =
      std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
  return posix_memalign(&memory, boundary, size) == 0 ? memory : nullptr;
}

}  // namespace

// The forms for arrays call these.
void* operator new(std::size_t size, std::align_val_t alignment) {
  if (void* memory = allocate(size, alignment)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t size) { return operator new(size, std::align_val_t{1}); }
void* operator new(std::size_t size, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return allocate(size, alignment);
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return allocate(size, std::align_val_t{1});
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }

namespace fuselet::test {

int64_t allocations_during(FunctionRef<void()> action) {
  const int64_t before = allocations;
  action();
  return allocations - before;
}

}  // namespace fuselet::test
