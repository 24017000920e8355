// One session's kernel object for one launch. It sets only the arguments that have changed.
#pragma once

#include "backends/opencl/run/executable.h"

namespace fuselet::opencl {

class Launcher {
 public:
  /// It must not be used after `launch` has gone.
  Launcher(const Programs& programs, const Executable::Launch& launch);

  /// Sets the open extents, and the number of groups.
  void bind(const Binding& binding);
  /// `offset` is in bytes.
  void point(size_t argument, const Memory& memory, int64_t offset);
  /// `event` may be null.
  void enqueue(cl_command_queue queue, EventHandle* event) const;

  [[nodiscard]] cl_kernel kernel() const { return kernel_.get(); }

 private:
  /// Unless the parameter has that `identity` already.
  template <class T>
  void set(size_t parameter, const T& value, int64_t identity);

  const Executable::Launch* launch_;
  KernelHandle kernel_;
  /// By parameter.
  std::vector<std::optional<int64_t>> identities_;
  size_t items_ = 0;
};

/// By the device's timers, for a finished command of a profiling queue.
double seconds_of(const EventHandle& event);

}  // namespace fuselet::opencl
