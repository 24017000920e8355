// All that the OpenCL backend's choices depend on, beside the graph.
#pragma once

#include <bit>

#include "backends/opencl/device/device.h"
#include "backends/opencl/families.h"

namespace fuselet::opencl {

inline int64_t power_of_two_up_to(int64_t count) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(count, 1))));
}

struct Target {
  /// The work-items that keep all compute units busy.
  [[nodiscard]] int64_t busy_items() const { return limits.compute_units * family->items_per_unit; }
  [[nodiscard]] int64_t usual_group() const {
    return std::min(family->group_size, limits.group_size);
  }
  [[nodiscard]] int64_t largest_group() const {
    return std::min(family->largest_group, limits.group_size);
  }
  /// So many neighbouring work-items can pass words to each other without local memory.
  [[nodiscard]] int64_t sub_group() const {
    return limits.shuffles == Dialect::ptx       ? 32
           : limits.shuffles == Dialect::khronos ? family->least_sub_group
                                                 : 1;
  }
  /// Of one kernel. Each takes a pointer and an offset, and a few open extents need room too.
  [[nodiscard]] int64_t most_buffers() const {
    return (std::min<int64_t>(limits.parameter_bytes, 1024) - 32) / 12;
  }
  [[nodiscard]] bool adds_halves() const {
    return half_precision && limits.halves != Dialect::absent;
  }

  std::shared_ptr<const Device> device;
  const Family* family = nullptr;
  /// The device's, or lower.
  DeviceLimits limits{};
  DiskCache cache{{}};
  bool fast_math = false;
  /// Only together with `fast_math`.
  bool half_precision = false;
  bool tunes = false;
  /// Off, each node is a kernel, so that tests can run both forms.
  bool fuses = true;
  /// That may compile at once.
  int threads = 1;
};

}  // namespace fuselet::opencl
