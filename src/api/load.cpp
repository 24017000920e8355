#include <new>

#include "api/formats.h"
#include "api/state.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/opencl/opencl_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/cores.h"
#include "base/cpu.h"
#include "kernels/dispatch.h"

namespace fuselet {
namespace {

constexpr int most_threads = 1024;

int thread_count(const LoadOptions& options) {
  require(options.threads >= 0 && options.threads <= most_threads,
          "threads is {}, but must be from 1 to {}", options.threads, most_threads);
  return options.threads > 0 ? options.threads : usable_cores();
}

PlanOptions plan_options(const LoadOptions& options) {
  PlanOptions plan{.strict = options.strict};
  const bool on_opencl = options.backend == "opencl";
  require(on_opencl || options.backend == "cpu" || options.backend == "reference",
          "there is no backend \"{}\"; choose cpu, opencl or reference", options.backend);
  require(on_opencl || (options.device.empty() && !options.tune),
          "a device and tuning need the opencl backend, not {}", options.backend);
  if (on_opencl) {
    opencl::Target target = opencl::target_for(options.device);
    target.fast_math = options.fast_math;
    target.tunes = options.tune;
    plan.backends.push_back(make_opencl_backend(std::move(target)));
  }
  if (options.backend != "reference") {
    plan.backends.push_back(make_cpu_backend(
        {kernels::kernels_for(chosen_tier()), core_traits().cache_bytes, options.fast_math}));
  }
  plan.backends.push_back(make_reference_backend());
  return plan;
}

/// `name` is what errors call the model.
Model load_with(FunctionRef<Module()> import, std::string_view name, const LoadOptions& options) {
  const int threads = thread_count(options);
  PlanOptions plan = plan_options(options);
  try {
    return Model(std::make_shared<const Model::State>(import(), std::move(plan), threads));
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  } catch (const std::bad_alloc&) {
    fail("{}: out of memory", name);
  }
}

}  // namespace

Model load(const std::filesystem::path& path, const LoadOptions& options) {
  const auto import = [&] {
    const auto file = std::make_shared<const MappedFile>(path);
    return import_model(file, path.has_parent_path() ? path.parent_path() : ".");
  };
  return load_with(import, path.string(), options);
}

Model load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return load_with([&] { return import_model(std::make_shared<const MappedFile>(bytes), {}); },
                   "the model", options);
}

std::vector<DeviceInfo> devices() { return opencl::list_devices(); }

std::string_view version() { return FUSELET_VERSION; }
std::string_view cpu_tier() { return to_text(chosen_tier()); }

}  // namespace fuselet
