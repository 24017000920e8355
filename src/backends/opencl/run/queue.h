// A session's command queue, and its copies between the host and the device. Where the device has
// memory of its own, those pass through pinned memory, which it can reach by itself: all threads
// fill one part of that while the part before is on its way.
#pragma once

#include "backends/opencl/run/bound_executable.h"
#include "base/thread_pool.h"

namespace fuselet::opencl {

class Queue {
 public:
  Queue(std::shared_ptr<const Device> device, bool profiles);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  [[nodiscard]] cl_command_queue get() const { return queue_.get(); }
  [[nodiscard]] bool profiles() const { return profiles_; }

  /// Makes room for transfers of so many bytes in all, each counted as `padded_bytes`. Nothing may
  /// be pending.
  void reserve(int64_t bytes);
  /// The host's memory must stay until `finish`.
  void upload(const Location& to, std::span<const std::byte> from, ThreadPool& pool);
  void download(const Location& from, std::span<std::byte> to);
  void copy(const Location& from, const Location& to, int64_t bytes) const;

  /// A buffer over the host's own memory that lasts until `finish`, or null. What kernels write
  /// there is the host's after `publish` and `finish`.
  const Memory* borrow(std::span<std::byte> bytes, int64_t piece, bool is_written);
  void publish(const Memory& borrowed) const;

  void finish(ThreadPool& pool);
  /// Waits after another error, which is the one to report.
  void abandon();

 private:
  /// A part of the pinned memory, or null if none is left.
  std::byte* take_pinned(size_t bytes);
  void release_pinned();
  void forget_transfers();

  std::shared_ptr<const Device> device_;
  QueueHandle queue_;
  bool profiles_;
  Memory::Ptr pinned_;
  std::byte* mapped_ = nullptr;
  int64_t pinned_in_use_ = 0;
  /// The downloads that wait in the pinned memory.
  std::vector<std::pair<const std::byte*, std::span<std::byte>>> arriving_;
  std::vector<Memory::Ptr> borrowed_;
};

}  // namespace fuselet::opencl
