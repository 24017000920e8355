// The OpenCL devices of this machine, and one of them opened for work.
#pragma once

#include <fuselet/descriptions.h>

#include "backends/opencl/disk_cache.h"
#include "backends/opencl/driver.h"
#include "base/sizes.h"

namespace fuselet::opencl {

struct DeviceLimits {
  int64_t compute_units = 1;
  int64_t group_size = 1;
  int64_t local_bytes = 0;
  /// Of one allocation, and of all.
  int64_t buffer_bytes = 0;
  int64_t memory_bytes = 0;
  /// Whether divisions and roots can be had correctly rounded.
  bool divides_exactly = false;
};

/// Those with OpenCL 1.2 or later and a compiler, in the drivers' order.
std::vector<DeviceInfo> list_devices();

class Device {
 public:
  /// `choice` is a number in the list or part of a name. If empty, it means the first GPU, or else
  /// the first device. Those who open a device at the same time share its context, which takes long
  /// to make.
  static std::shared_ptr<const Device> open(std::string_view choice);

  Device(cl_device_id id, DeviceInfo description);

  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  [[nodiscard]] const DeviceLimits& limits() const { return limits_; }
  /// All that a compiled program depends on, beside its source.
  [[nodiscard]] std::string identity() const;

  [[nodiscard]] QueueHandle make_queue(bool profiling) const;
  /// With a copy of `content`, if that is not null.
  [[nodiscard]] MemoryHandle allocate(int64_t bytes, const std::byte* content = nullptr) const;
  [[nodiscard]] ProgramHandle build(const std::string& source, const DiskCache& cache) const;
  /// The most work-items in a group of that kernel.
  [[nodiscard]] int64_t largest_group(cl_kernel kernel) const;

 private:
  [[nodiscard]] const char* build_options() const;
  /// Null if the driver rejects it.
  [[nodiscard]] ProgramHandle from_binary(const std::string& binary) const;

  cl_device_id id_;
  DeviceInfo info_;
  DeviceLimits limits_;
  ContextHandle context_;
};

}  // namespace fuselet::opencl
