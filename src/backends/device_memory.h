// Tensors that stay in a device's own memory between runs.
#pragma once

#include <memory>
#include <span>

#include "base/buffer.h"
#include "base/sizes.h"

namespace fuselet {

class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  virtual ~DeviceMemory() = default;

  /// In bytes.
  [[nodiscard]] virtual int64_t size() const = 0;
  /// These two return once the bytes have arrived.
  virtual void read(std::span<std::byte> to, int64_t offset) const = 0;
  virtual void write(std::span<const std::byte> from) const = 0;
};

using DeviceMemoryPtr = std::shared_ptr<const DeviceMemory>;

/// Where a tensor lies on a device, if it does.
struct Resident {
  const DeviceMemory* memory = nullptr;
  /// In bytes.
  int64_t offset = 0;

  explicit operator bool() const { return memory != nullptr; }

  /// Copies the tensor's `bytes` to the host, and returns where they now lie.
  std::byte* fetch(Buffer& to, int64_t bytes) const {
    to.grow(bytes);
    memory->read({to.data(), static_cast<size_t>(bytes)}, offset);
    return to.data();
  }
};

}  // namespace fuselet
