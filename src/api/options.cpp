#include "api/options.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/opencl/opencl_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/cores.h"
#include "kernels/dispatch.h"

namespace fuselet {

int thread_count(const LoadOptions& options) {
  constexpr int most_threads = 1024;
  require(options.threads >= 0 && options.threads <= most_threads,
          "threads is {}, but must be from 1 to {}", options.threads, most_threads);
  return options.threads > 0 ? options.threads : usable_cores();
}

PlanOptions plan_options(const LoadOptions& options) {
  PlanOptions plan{.strict = options.strict,
                   .threads = thread_count(options),
                   .cache = options.cache,
                   .version = version()};
  const bool on_opencl = options.backend == "opencl";
  require(on_opencl || options.backend == "cpu" || options.backend == "reference",
          "there is no backend \"{}\"; choose cpu, opencl or reference", options.backend);
  require(
      on_opencl || (options.device.empty() && !options.tune && options.opencl_context == nullptr),
      "a device, a context and tuning need the opencl backend, not {}", options.backend);
  if (on_opencl) {
    opencl::Target target =
        opencl::target_for(options.device, static_cast<cl_context>(options.opencl_context));
    target.fast_math = options.fast_math || options.half_precision;
    target.half_precision = options.half_precision;
    target.threads = plan.threads;
    target.tunes = options.tune;
    plan.device = make_opencl_backend(std::move(target));
  }
  plan.backends = host_backends(options, false);
  return plan;
}

std::vector<std::shared_ptr<const HostBackend>> host_backends(const LoadOptions& options,
                                                              bool rows_vary) {
  if (options.backend == "reference") return {make_reference_backend()};
  return {make_cpu_backend({kernels::kernels_for(chosen_tier()), core_traits().cache_bytes,
                            options.fast_math, rows_vary, false, options.half_precision}),
          make_reference_backend()};
}

}  // namespace fuselet
