#include "backends/opencl/run/queue.h"

#include <cstring>
#include <utility>

namespace fuselet::opencl {
namespace {

/// Pinned memory cannot be swapped, so larger transfers are left to the driver.
constexpr int64_t most_pinned_bytes = 256 << 20;
constexpr size_t part_bytes = 4 << 20;
/// Below this, a copy is quicker than making a buffer, or than waking a thread.
constexpr int64_t task_bytes = 64 << 10;

void copy_on_threads(const std::byte* from, std::span<std::byte> to, ThreadPool& pool) {
  const int64_t tasks = std::max<int64_t>(std::ssize(to) / task_bytes, 1);
  pool.run(tasks, [&](int64_t task, int /*thread*/) {
    const int64_t first = task * task_bytes;
    std::memcpy(to.data() + first, from + first,
                task + 1 < tasks ? task_bytes : std::ssize(to) - first);
  });
}

}  // namespace

Queue::Queue(std::shared_ptr<const Device> device, bool profiles)
    : device_(std::move(device)), queue_(device_->make_queue(profiles)), profiles_(profiles) {}

Queue::~Queue() {
  release_pinned();
  abandon();
}

void Queue::release_pinned() {
  if (mapped_ != nullptr && !is_orphaned())
    driver().EnqueueUnmapMemObject(get(), pinned_->get(), mapped_, 0, nullptr, nullptr);
  mapped_ = nullptr;
  pinned_ = nullptr;
}

void Queue::reserve(int64_t bytes) {
  const int64_t held = pinned_ ? pinned_->size() : 0;
  if (device_->limits().shares_memory || held >= std::min(bytes, most_pinned_bytes)) return;
  release_pinned();
  bytes = std::min(std::max(bytes, 2 * held), most_pinned_bytes);
  pinned_ = Memory::allocate(device_, bytes, nullptr, CL_MEM_ALLOC_HOST_PTR);
  mapped_ = static_cast<std::byte*>(created(
      "pin memory", driver().EnqueueMapBuffer, get(), pinned_->get(), CL_TRUE,
      CL_MAP_READ | CL_MAP_WRITE, size_t{0}, static_cast<size_t>(bytes), 0U, nullptr, nullptr));
}

std::byte* Queue::take_pinned(size_t bytes) {
  const int64_t end = pinned_in_use_ + padded_bytes(static_cast<int64_t>(bytes));
  return mapped_ != nullptr && end <= pinned_->size() ? mapped_ + std::exchange(pinned_in_use_, end)
                                                      : nullptr;
}

void Queue::upload(const Location& to, std::span<const std::byte> from, ThreadPool& pool) {
  std::byte* const pinned = take_pinned(from.size());
  for (size_t done = 0; done < from.size();) {
    const size_t count = std::min(from.size() - done, pinned != nullptr ? part_bytes : from.size());
    if (pinned != nullptr) copy_on_threads(&from[done], {pinned + done, count}, pool);
    check(driver().EnqueueWriteBuffer(get(), to.memory->get(), CL_FALSE, to.offset + done, count,
                                      (pinned != nullptr ? pinned : from.data()) + done, 0, nullptr,
                                      nullptr),
          "copy to the device");
    done += count;
  }
}

void Queue::download(const Location& from, std::span<std::byte> to) {
  std::byte* const pinned = take_pinned(to.size());
  if (pinned != nullptr) arriving_.emplace_back(pinned, to);
  check(driver().EnqueueReadBuffer(get(), from.memory->get(), CL_FALSE, from.offset, to.size(),
                                   pinned != nullptr ? pinned : to.data(), 0, nullptr, nullptr),
        "copy from the device");
}

void Queue::copy(const Location& from, const Location& to, int64_t bytes) const {
  check(driver().EnqueueCopyBuffer(get(), from.memory->get(), to.memory->get(), from.offset,
                                   to.offset, bytes, 0, nullptr, nullptr),
        "copy on the device");
}

const Memory* Queue::borrow(std::span<std::byte> bytes, int64_t piece, bool is_written) {
  // What the device writes must share no cache line with what the host may write meanwhile.
  const auto alignment = static_cast<size_t>(is_written ? 64 : piece);
  if (!device_->limits().shares_memory || std::ssize(bytes) < task_bytes ||
      (reinterpret_cast<uintptr_t>(bytes.data()) | bytes.size()) % alignment != 0)
    return nullptr;
  return borrowed_
      .emplace_back(Memory::over_host(device_, bytes.data(), std::ssize(bytes), is_written))
      .get();
}

void Queue::publish(const Memory& borrowed) const {
  void* const data =
      created("map a result", driver().EnqueueMapBuffer, get(), borrowed.get(), CL_FALSE,
              CL_MAP_READ, size_t{0}, static_cast<size_t>(borrowed.size()), 0U, nullptr, nullptr);
  check(driver().EnqueueUnmapMemObject(get(), borrowed.get(), data, 0, nullptr, nullptr),
        "map a result");
}

void Queue::finish(ThreadPool& pool) {
  check(driver().Finish(get()), "run the kernels");
  for (const auto& [from, to] : arriving_) copy_on_threads(from, to, pool);
  forget_transfers();
}

void Queue::abandon() {
  if (!is_orphaned()) driver().Finish(get());
  forget_transfers();
}

void Queue::forget_transfers() {
  arriving_.clear();
  borrowed_.clear();
  pinned_in_use_ = 0;
}

}  // namespace fuselet::opencl
