// Memory on an OpenCL device, in which tensors stay between runs and between models.
#pragma once

#include <fuselet/error.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace fuselet {

class DeviceMemory;

/// A shared reference to an OpenCL buffer. Every use of it here has ended when the call returns.
/// The caller's own commands on it must have ended before the call.
class FUSELET_API DeviceBuffer {
 public:
  DeviceBuffer() = default;
  /// A new buffer of at least so many bytes. `device` and `opencl_context` are as in `LoadOptions`.
  explicit DeviceBuffer(std::size_t bytes, std::string_view device = {},
                        void* opencl_context = nullptr);
  explicit DeviceBuffer(std::shared_ptr<const DeviceMemory> memory) : memory_(std::move(memory)) {}
  /// Takes one more reference to a `cl_mem`.
  static DeviceBuffer of_handle(void* buffer);

  explicit operator bool() const { return memory_ != nullptr; }
  [[nodiscard]] std::size_t size() const;
  /// The `cl_mem` and its `cl_context`, which live as long as any copy of this does.
  [[nodiscard]] void* handle() const;
  [[nodiscard]] void* context() const;

  /// These copy from and to the start of the buffer.
  void read(std::span<std::byte> to) const;
  void write(std::span<const std::byte> from) const;

  [[nodiscard]] const std::shared_ptr<const DeviceMemory>& memory() const { return memory_; }

 private:
  std::shared_ptr<const DeviceMemory> memory_;
};

}  // namespace fuselet
