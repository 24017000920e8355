#include "backends/opencl/device/memory.h"

#include <atomic>

#include "base/text.h"

namespace fuselet::opencl {
namespace {

std::atomic<uint64_t> latest_serial = 0;

Memory::Ptr unless_null(const Memory::DevicePtr& device, cl_mem buffer, int64_t bytes) {
  return buffer != nullptr ? std::make_shared<Memory>(device, MemoryHandle(buffer), bytes)
                           : nullptr;
}

}  // namespace

Memory::Memory(DevicePtr device, MemoryHandle handle, int64_t bytes)
    : device_(std::move(device)),
      handle_(std::move(handle)),
      bytes_(bytes),
      serial_(++latest_serial) {}

Memory::Ptr Memory::allocate(DevicePtr device, int64_t bytes, const std::byte* content,
                             cl_mem_flags flags) {
  flags |= CL_MEM_READ_WRITE | (content != nullptr ? CL_MEM_COPY_HOST_PTR : 0);
  MemoryHandle handle(created(text("allocate {} bytes", bytes), driver().CreateBuffer,
                              device->context(), flags, static_cast<size_t>(bytes),
                              const_cast<std::byte*>(content)));
  return std::make_shared<Memory>(std::move(device), std::move(handle), bytes);
}

Memory::Ptr Memory::of_caller(cl_mem buffer) {
  require(has_driver() && buffer != nullptr, "there is no such OpenCL buffer");
  const auto about = [&]<class T>(T /*type*/, cl_mem_info name) {
    return property<T>(driver().GetMemObjectInfo, buffer, name);
  };
  require(about(cl_mem_object_type{}, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER,
          "an OpenCL image is no buffer");
  DevicePtr device = Device::open({}, about(cl_context{}, CL_MEM_CONTEXT));
  check(driver().RetainMemObject(buffer), "keep a buffer");
  return unless_null(device, buffer, static_cast<int64_t>(about(size_t{}, CL_MEM_SIZE)));
}

Memory::Ptr Memory::over_host(const DevicePtr& device, std::byte* data, int64_t bytes,
                              bool is_written) {
  // A Mali copies the memory of CL_MEM_USE_HOST_PTR, but not what it imports.
  if (device->import_host_memory != nullptr && !is_written)
    return unless_null(device,
                       device->import_host_memory(device->context(), CL_MEM_READ_ONLY, nullptr,
                                                  data, bytes, nullptr),
                       bytes);
  const cl_mem_flags flags =
      CL_MEM_USE_HOST_PTR | (is_written ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY);
  return unless_null(device, driver().CreateBuffer(device->context(), flags, bytes, data, nullptr),
                     bytes);
}

Memory::Ptr Memory::over_dma_buf(const DevicePtr& device, int descriptor, int64_t bytes) {
  constexpr std::array<intptr_t, 3> properties{CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM, 0};
  if (device->import_dma_buf == nullptr) return nullptr;
  return unless_null(device,
                     device->import_dma_buf(device->context(), CL_MEM_READ_ONLY, properties.data(),
                                            &descriptor, bytes, nullptr),
                     bytes);
}

void Memory::read(std::span<std::byte> to, int64_t offset) const {
  if (to.empty()) return;
  check(driver().EnqueueReadBuffer(device_->shared_queue(), get(), CL_TRUE, offset, to.size(),
                                   to.data(), 0, nullptr, nullptr),
        "copy from the device");
}

void Memory::write(std::span<const std::byte> from) const {
  if (from.empty()) return;
  check(driver().EnqueueWriteBuffer(device_->shared_queue(), get(), CL_FALSE, 0, from.size(),
                                    from.data(), 0, nullptr, nullptr),
        "copy to the device");
  // A blocking write only promises that the source is free, not that other queues see the bytes.
  check(driver().Finish(device_->shared_queue()), "copy to the device");
}

}  // namespace fuselet::opencl
