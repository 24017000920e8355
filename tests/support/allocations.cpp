#include "support/allocations.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<std::int64_t> allocations = 0;
std::atomic<std::int64_t> live_blocks = 0;
std::atomic<std::int64_t> failing_allocation = -1;

void* allocate(std::size_t size, std::align_val_t alignment) noexcept {
  if (allocations++ == failing_allocation) return nullptr;
  void* memory = nullptr;
  const std::size_t boundary =
      std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
  if (posix_memalign(&memory, boundary, size) != 0) return nullptr;
  ++live_blocks;
  return memory;
}

void release(void* memory) noexcept {
  if (memory != nullptr) --live_blocks;
  std::free(memory);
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
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { release(memory); }

namespace fuselet::test {

int64_t allocations_during(FunctionRef<void()> action) {
  const int64_t before = allocations;
  action();
  return allocations - before;
}

int64_t leaks_with_failure(int64_t failing, FunctionRef<void()> action) {
  const int64_t before = live_blocks;
  failing_allocation = allocations + failing;
  action();
  failing_allocation = -1;
  return live_blocks - before;
}

}  // namespace fuselet::test
