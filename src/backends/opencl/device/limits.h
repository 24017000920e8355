// What a device can do, as its driver tells.
#pragma once

#include "backends/opencl/device/driver.h"
#include "base/sizes.h"

namespace fuselet::opencl {

/// How a device spells an operation that not all have. `plain` is OpenCL C that runs anywhere, but
/// slowly, so only tests choose it.
enum class Dialect : uint8_t { absent, plain, ptx, khronos, arm };

struct DeviceLimits {
  int64_t compute_units = 1;
  int64_t group_size = 1;
  int64_t local_bytes = 0;
  /// Of one allocation, and of all.
  int64_t buffer_bytes = 0;
  int64_t memory_bytes = 0;
  /// Of one kernel.
  int64_t parameter_bytes = 1024;
  /// Whether divisions and roots can be had correctly rounded.
  bool divides_exactly = false;
  /// The embedded profile may lack 64-bit integers.
  bool has_long = true;
  /// Whether the device works in the host's own memory.
  bool shares_memory = false;
  /// NVIDIA's compiler takes one program at a time, and each has a fixed cost.
  bool compiles_in_parallel = true;

  Dialect matrix_units = Dialect::absent;
  /// Of four bytes.
  Dialect dot_products = Dialect::absent;
  /// Within a sub-group.
  Dialect shuffles = Dialect::absent;
  /// Arithmetic in fp16.
  Dialect halves = Dialect::absent;
};

bool has_extension(cl_device_id device, std::string_view name);

DeviceLimits read_limits(cl_device_id device);

}  // namespace fuselet::opencl
