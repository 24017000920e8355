// The OpenCL devices of this machine, and one of them opened for work.
#pragma once

#include <fuselet/descriptions.h>

#include "backends/opencl/device/disk_cache.h"
#include "backends/opencl/device/limits.h"

namespace fuselet::opencl {

/// Those with OpenCL 1.2 or later and a compiler, in the drivers' order.
std::vector<DeviceInfo> list_devices();

class Device {
 public:
  /// `choice` is a number in the list or part of a name. If empty, it means the first GPU, or else
  /// the first device. Those who open a device at the same time share its context, which takes long
  /// to make. With a `context`, it chooses among the devices of that.
  static std::shared_ptr<const Device> open(std::string_view choice, cl_context context = nullptr);

  Device(cl_device_id id, DeviceInfo description, cl_context given);

  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  [[nodiscard]] const DeviceLimits& limits() const { return limits_; }
  [[nodiscard]] cl_context context() const { return context_.get(); }
  /// All that a compiled program depends on, beside its source.
  [[nodiscard]] std::string identity() const;

  [[nodiscard]] QueueHandle make_queue(bool profiling) const;
  /// For blocking transfers outside a run.
  [[nodiscard]] cl_command_queue shared_queue() const { return queue_.get(); }
  [[nodiscard]] ProgramHandle build(const std::string& source, const DiskCache& cache) const;
  /// The most work-items in a group of that kernel.
  [[nodiscard]] int64_t largest_group(cl_kernel kernel) const;

  /// Arm's function that makes a buffer of memory that exists already, for the kinds that it takes.
  using Import = cl_mem (*)(cl_context, cl_mem_flags, const intptr_t*, void*, size_t, cl_int*);
  Import import_host_memory = nullptr;
  Import import_dma_buf = nullptr;

 private:
  /// Null if the driver rejects it.
  [[nodiscard]] ProgramHandle from_binary(const std::string& binary) const;

  cl_device_id id_;
  DeviceInfo info_;
  DeviceLimits limits_;
  std::string build_options_;
  ContextHandle context_;
  QueueHandle queue_;
};

}  // namespace fuselet::opencl
