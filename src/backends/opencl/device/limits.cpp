#include "backends/opencl/device/limits.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace fuselet::opencl {
namespace {

void add_nvidia_units(cl_device_id device, DeviceLimits& limits) {
  const cl_uint capability =
      of_device<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) * 10 +
      of_device<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
  limits.compiles_in_parallel = false;
  if (capability >= 50) limits.shuffles = Dialect::ptx;
  if (capability >= 61) limits.dot_products = Dialect::ptx;
  if (capability >= 80) limits.matrix_units = Dialect::ptx;
  // The driver reports 48 KiB for every GPU, but lets a kernel on Hopper have all that there is.
  if (capability == 90) limits.local_bytes = 227 << 10;
}

}  // namespace

bool has_extension(cl_device_id device, std::string_view name) {
  return text(" {} ", of_device<std::string>(device, CL_DEVICE_EXTENSIONS))
             .find(text(" {} ", name)) != std::string::npos;
}

DeviceLimits read_limits(cl_device_id device) {
  const auto size = [&](cl_device_info name) {
    return static_cast<int64_t>(of_device<cl_ulong>(device, name));
  };
  const auto has = [&](std::string_view name) { return has_extension(device, name); };
  DeviceLimits limits{
      .compute_units = of_device<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
      .group_size = static_cast<int64_t>(
          std::min(of_device<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                   of_device<std::array<size_t, 16>>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES)[0])),
      .local_bytes = size(CL_DEVICE_LOCAL_MEM_SIZE),
      .buffer_bytes = size(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .memory_bytes = size(CL_DEVICE_GLOBAL_MEM_SIZE),
      .parameter_bytes =
          static_cast<int64_t>(of_device<size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE)),
      .divides_exactly = (of_device<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
                          CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
      .has_long = of_device<std::string>(device, CL_DEVICE_PROFILE) == "FULL_PROFILE" ||
                  has("cles_khr_int64"),
      .shares_memory = of_device<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0};
  if (has("cl_khr_fp16")) limits.halves = Dialect::khronos;
  if (has("cl_khr_subgroup_shuffle")) limits.shuffles = Dialect::khronos;
  if (has("cl_arm_integer_dot_product_int8")) {
    limits.dot_products = Dialect::arm;
  } else if (has("cl_khr_integer_dot_product")) {
    limits.dot_products = Dialect::khronos;
  }
  if (has("cl_nv_device_attribute_query") && has("cl_nv_compiler_options"))
    add_nvidia_units(device, limits);
  return limits;
}

}  // namespace fuselet::opencl
