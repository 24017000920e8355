// The OpenCL loader's functions, opened at run time, and ownership of what they make.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <memory>
#include <string>
#include <string_view>

namespace fuselet::opencl {

// clang-format off
#define FUSELET_FOR_OPENCL_FUNCTIONS(visit)                                                       \
  visit(GetPlatformIDs) visit(GetPlatformInfo) visit(GetDeviceIDs) visit(GetDeviceInfo)           \
  visit(CreateContext) visit(ReleaseContext) visit(CreateCommandQueue) visit(ReleaseCommandQueue) \
  visit(CreateBuffer) visit(ReleaseMemObject) visit(CreateProgramWithSource)                      \
  visit(CreateProgramWithBinary) visit(BuildProgram) visit(GetProgramInfo)                        \
  visit(GetProgramBuildInfo) visit(ReleaseProgram) visit(CreateKernel) visit(SetKernelArg)        \
  visit(GetKernelWorkGroupInfo) visit(ReleaseKernel) visit(EnqueueNDRangeKernel)                  \
  visit(EnqueueReadBuffer) visit(EnqueueWriteBuffer) visit(Finish) visit(GetEventProfilingInfo)   \
  visit(ReleaseEvent) visit(RetainContext) visit(GetContextInfo) visit(RetainMemObject)           \
  visit(GetMemObjectInfo) visit(EnqueueCopyBuffer) visit(EnqueueMapBuffer)                        \
  visit(EnqueueUnmapMemObject) visit(GetExtensionFunctionAddressForPlatform)
// clang-format on

struct Driver {
#define FUSELET_MEMBER(name) decltype(&cl##name) name = nullptr;
  FUSELET_FOR_OPENCL_FUNCTIONS(FUSELET_MEMBER)
#undef FUSELET_MEMBER
};

/// Whether the system has the loader.
bool has_driver();
/// Whether this process is a fork of one that had opened the loader. The driver's threads are gone
/// then, and any call might wait for them.
bool is_orphaned();
/// Only if it has. Throws `Error` if `is_orphaned`.
const Driver& driver();

/// Throws `Error` unless `status` is a success. `action` completes "OpenCL could not".
void check(cl_int status, std::string_view action);

template <auto release>
struct Releaser {
  template <class Object>
  void operator()(Object* object) const {
    if (!is_orphaned()) (driver().*release)(object);
  }
};
template <class Pointer, auto release>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Releaser<release>>;

using ContextHandle = Handle<cl_context, &Driver::ReleaseContext>;
using QueueHandle = Handle<cl_command_queue, &Driver::ReleaseCommandQueue>;
using MemoryHandle = Handle<cl_mem, &Driver::ReleaseMemObject>;
using ProgramHandle = Handle<cl_program, &Driver::ReleaseProgram>;
using KernelHandle = Handle<cl_kernel, &Driver::ReleaseKernel>;
using EventHandle = Handle<cl_event, &Driver::ReleaseEvent>;

/// Calls a function whose last parameter takes its status.
template <class Function, class... Args>
auto created(std::string_view action, Function create, Args... args) {
  cl_int status = CL_SUCCESS;
  auto* object = create(args..., &status);
  check(status, action);
  return object;
}

/// A property, from one of the `Get...Info` functions and its first arguments.
template <class T, class Function, class... Args>
T property(Function get, Args... args) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    size_t size = 0;
    check(get(args..., 0, nullptr, &size), "read a property");
    value.resize(size);
    check(get(args..., size, value.data(), nullptr), "read a property");
    value.erase(value.find_last_not_of(std::string_view(" \0", 2)) + 1);
  } else {
    check(get(args..., sizeof(T), &value, nullptr), "read a property");
  }
  return value;
}

template <class T>
T of_device(cl_device_id device, cl_device_info name) {
  return property<T>(driver().GetDeviceInfo, device, name);
}

}  // namespace fuselet::opencl
