// A buffer of an OpenCL device.
#pragma once

#include "backends/device_memory.h"
#include "backends/opencl/device/device.h"

namespace fuselet::opencl {

class Memory final : public DeviceMemory {
 public:
  using DevicePtr = std::shared_ptr<const Device>;
  using Ptr = std::shared_ptr<const Memory>;

  Memory(DevicePtr device, MemoryHandle handle, int64_t bytes);

  /// With a copy of `content`, if that is not null. `flags` are beside those for that.
  static Ptr allocate(DevicePtr device, int64_t bytes, const std::byte* content = nullptr,
                      cl_mem_flags flags = 0);
  /// Shares a caller's buffer.
  static Ptr of_caller(cl_mem buffer);
  /// The host's memory itself, on a device that shares that. Null if the driver refuses it.
  static Ptr over_host(const DevicePtr& device, std::byte* data, int64_t bytes, bool is_written);
  /// Null unless the driver can import it.
  static Ptr over_dma_buf(const DevicePtr& device, int descriptor, int64_t bytes);

  [[nodiscard]] int64_t size() const override { return bytes_; }
  void read(std::span<std::byte> to, int64_t offset) const override;
  void write(std::span<const std::byte> from) const override;

  [[nodiscard]] cl_mem get() const { return handle_.get(); }
  [[nodiscard]] const Device& device() const { return *device_; }
  /// No other buffer of the process ever has it, as one may have the same handle.
  [[nodiscard]] uint64_t serial() const { return serial_; }

 private:
  DevicePtr device_;
  MemoryHandle handle_;
  int64_t bytes_;
  uint64_t serial_;
};

}  // namespace fuselet::opencl
