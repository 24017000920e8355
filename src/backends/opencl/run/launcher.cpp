#include "backends/opencl/run/launcher.h"

namespace fuselet::opencl {

Launcher::Launcher(const Programs& programs, const Executable::Launch& launch)
    : launch_(&launch),
      kernel_(programs.make_kernel(launch.function)),
      identities_(2 * launch.arguments.size() + launch.extents.size()) {}

template <class T>
void Launcher::set(size_t parameter, const T& value, int64_t identity) {
  if (identities_[parameter] == identity) return;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer's handle is a pointer.
  check(driver().SetKernelArg(kernel(), parameter, sizeof(T), static_cast<const void*>(&value)),
        "set an argument");
  identities_[parameter] = identity;
}

void Launcher::bind(const Binding& binding) {
  items_ = binding(launch_->groups) * launch_->group_size;
  for (size_t parameter = 2 * launch_->arguments.size(); const Extent extent : launch_->extents)
    set(parameter++, static_cast<cl_int>(binding(extent)), binding(extent));
}

void Launcher::point(size_t argument, const Memory& memory, int64_t offset) {
  set(argument, memory.get(), static_cast<int64_t>(memory.serial()));
  set(launch_->arguments.size() + argument, static_cast<cl_uint>(offset / 4), offset);
}

void Launcher::enqueue(cl_command_queue queue, EventHandle* event) const {
  cl_event made = nullptr;
  const cl_int status =
      driver().EnqueueNDRangeKernel(queue, kernel(), 1, nullptr, &items_, &launch_->group_size, 0,
                                    nullptr, event != nullptr ? &made : nullptr);
  if (status != CL_SUCCESS) check(status, "start the kernel of " + launch_->label);
  if (event != nullptr) event->reset(made);
}

double seconds_of(const EventHandle& event) {
  const auto time = [&](cl_profiling_info which) {
    return property<cl_ulong>(driver().GetEventProfilingInfo, event.get(), which);
  };
  return static_cast<double>(time(CL_PROFILING_COMMAND_END) - time(CL_PROFILING_COMMAND_START)) *
         1e-9;
}

}  // namespace fuselet::opencl
