#include <new>

#include "api/formats.h"
#include "api/options.h"
#include "api/state.h"
#include "backends/opencl/device.h"
#include "base/cpu.h"

namespace fuselet {
namespace {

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
