// The functions that generated kernels call, in the dialect of each device.
#pragma once

#include "backends/opencl/device/limits.h"

namespace fuselet::opencl {

/// A whole program: the functions that `kernels` names, and then that source.
std::string with_preamble(const std::string& kernels, const DeviceLimits& limits);

}  // namespace fuselet::opencl
