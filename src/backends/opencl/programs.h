// Kernels' sources, compiled as a few programs at once.
#pragma once

#include "backends/opencl/target.h"

namespace fuselet::opencl {

/// The name that kernel number `function` must have in its source.
std::string function_name(size_t function);

class Programs {
 public:
  Programs() = default;
  Programs(std::span<const std::string> sources, const Target& target, const DiskCache& cache);

  [[nodiscard]] KernelHandle make_kernel(size_t function) const;

 private:
  /// Kernel i is in program i % size.
  std::vector<ProgramHandle> programs_;
};

}  // namespace fuselet::opencl
