// All that the OpenCL backend's choices depend on, beside the graph.
#pragma once

#include <functional>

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

  // For measurements.
  /// Off, each node is a kernel.
  bool fuses = true;
  /// Uploads a session's inputs in its first run only.
  bool keeps_inputs = false;
  /// Is told each time that tuning measures.
  std::function<void(const ProductShape&, const Tiling&, double seconds)> observer{};
};

}  // namespace fuselet::opencl
