// Runs steps on the tuned kernels.
#pragma once

#include "backends/backend.h"
#include "kernels/kernels.h"

namespace fuselet {

/// All that the backend's choices depend on, beside the shapes.
struct CpuTarget {
  kernels::Kernels kernels{};
  /// One core's level-2 cache.
  int64_t cache_bytes = 0;
  bool fast_math = false;
  /// Whether the model has open extents, so that one layer may meet one row and many.
  bool rows_vary = false;
  bool is_in_loop = false;
  bool half_precision = false;
};

std::unique_ptr<HostBackend> make_cpu_backend(const CpuTarget& target);

}  // namespace fuselet
