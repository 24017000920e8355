// Memory that shows reads and writes beyond its ends.
#pragma once

#include "backends/backend.h"

namespace fuselet::test {

/// Fills guards and memory that has not been written. As floats, these bytes are NaN.
inline constexpr std::byte poison{0xff};

/// Poisoned bytes with an unreadable page right at one end, and guard bytes at the other.
class GuardedBytes {
 public:
  enum class Fence : uint8_t { after, before };

  explicit GuardedBytes(int64_t size, Fence fence = Fence::after);
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes();

  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

  /// Makes a write to any of the bytes a fault.
  void freeze() const;
  [[nodiscard]] bool guards_are_intact() const;

 private:
  std::span<std::byte> accessible_;
  std::span<std::byte> bytes_;
};

/// The same backend, whose steps run on poisoned scratch of just the size that they asked for.
/// They throw `Error` if they write beyond it.
std::shared_ptr<const HostBackend> with_guarded_scratch(std::unique_ptr<HostBackend> backend);

}  // namespace fuselet::test
