// All that the OpenCL backend's choices depend on, beside the graph.
#pragma once

#include "backends/opencl/families.h"

namespace fuselet::opencl {

struct Target {
  /// The work-items that keep all compute units busy.
  [[nodiscard]] int64_t busy_items() const { return limits.compute_units * family->items_per_unit; }

  std::shared_ptr<const Device> device;
  const Family* family = nullptr;
  /// The device's, or lower.
  DeviceLimits limits{};
  DiskCache cache{{}};
  bool fast_math = false;
  bool tunes = false;
  /// Off, each node is a kernel, so that tests can run both forms.
  bool fuses = true;
};

}  // namespace fuselet::opencl
