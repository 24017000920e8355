#include "backends/opencl/device/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include <optional>

#include "base/text.h"

namespace fuselet::opencl {
namespace {

bool has_forked = false;

/// The library stays open: drivers do not survive being unloaded.
std::optional<Driver> open_loader() {
  // Some boards ship the driver itself, under the name without a version or under its own.
  for (const char* name : {"libOpenCL.so.1", "libOpenCL.so", "libmali.so.1", "libmali.so"}) {
    void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) continue;
    Driver found;
#define FUSELET_FIND(function)                                                                \
  found.function = reinterpret_cast<decltype(&cl##function)>(dlsym(library, "cl" #function)); \
  if (found.function == nullptr) continue;
    FUSELET_FOR_OPENCL_FUNCTIONS(FUSELET_FIND)
#undef FUSELET_FIND
    pthread_atfork(nullptr, nullptr, [] { has_forked = true; });
    return found;
  }
  return {};
}

const std::optional<Driver>& loader() {
  static const std::optional<Driver> opened = open_loader();
  return opened;
}

std::string_view meaning(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE:
      return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE:
      return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_INVALID_BUFFER_SIZE:
      return "the device is out of memory";
    case CL_OUT_OF_RESOURCES:
      return "the device is out of resources";
    case CL_OUT_OF_HOST_MEMORY:
      return "the driver is out of memory";
    default:
      return "the driver reports an error";
  }
}

}  // namespace

bool has_driver() { return loader().has_value(); }
bool is_orphaned() { return has_forked; }

const Driver& driver() {
  require(!has_forked,
          "OpenCL cannot be used after a fork from a process that had started it; "
          "start the child by \"spawn\", or fork first");
  return *loader();
}

void check(cl_int status, std::string_view action) {
  require(status == CL_SUCCESS, "OpenCL could not {}: {} (status {})", action, meaning(status),
          status);
}

}  // namespace fuselet::opencl
