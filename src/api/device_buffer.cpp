#include <fuselet/device_buffer.h>

#include <utility>

#include "backends/opencl/code/kernel.h"
#include "backends/opencl/device/memory.h"

namespace fuselet {
namespace {

const opencl::Memory& memory_of(const DeviceBuffer& buffer, size_t needed = 0) {
  require(bool(buffer), "the device buffer is empty");
  const auto& memory = static_cast<const opencl::Memory&>(*buffer.memory());
  require(std::cmp_less_equal(needed, memory.size()), "the device buffer has {} bytes, not {}",
          memory.size(), needed);
  return memory;
}

}  // namespace

DeviceBuffer::DeviceBuffer(size_t bytes, std::string_view device, void* opencl_context) {
  auto opened = opencl::Device::open(device, static_cast<cl_context>(opencl_context));
  require(std::cmp_less_equal(bytes, opened->limits().buffer_bytes),
          "{} cannot allocate {} bytes at once", opened->info().name, bytes);
  memory_ = opencl::Memory::allocate(
      std::move(opened), opencl::padded_bytes(std::max<int64_t>(static_cast<int64_t>(bytes), 1)));
}

DeviceBuffer DeviceBuffer::of_handle(void* buffer) {
  return DeviceBuffer(opencl::Memory::of_caller(static_cast<cl_mem>(buffer)));
}

size_t DeviceBuffer::size() const { return memory_ ? memory_->size() : 0; }
void* DeviceBuffer::handle() const { return memory_of(*this).get(); }
void* DeviceBuffer::context() const { return memory_of(*this).device().context(); }
void DeviceBuffer::read(std::span<std::byte> to) const { memory_of(*this, to.size()).read(to, 0); }
void DeviceBuffer::write(std::span<const std::byte> from) const {
  memory_of(*this, from.size()).write(from);
}

}  // namespace fuselet
