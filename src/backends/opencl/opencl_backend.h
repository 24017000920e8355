// Runs steps as generated kernels on an OpenCL device.
#pragma once

#include "backends/backend.h"
#include "backends/opencl/target.h"

namespace fuselet {
namespace opencl {

/// The defaults for the device that `choice` names, as for `Device::open`.
Target target_for(std::string_view choice, cl_context context = nullptr);

}  // namespace opencl

std::unique_ptr<DeviceBackend> make_opencl_backend(opencl::Target target);

}  // namespace fuselet
