#include <new>

#include <algorithm>
#include "api/inspection.h"
#include "api/kept_state.h"
#include "api/loading.h"
#include "api/options.h"
#include "api/state.h"
#include "backends/opencl/device/device.h"
#include "base/cpu.h"
#include "base/digest.h"
#include "base/float_mode.h"
#include "graph/verifier.h"

namespace fuselet {
namespace {

/// Gives each statement a seed of its own, for the draws that have none in the file.
void seed_draws(Module& module, uint64_t seed) {
  uint64_t position = 0;
  for (Function& function : module.functions) {
    for (Statement& statement : function.statements) {
      auto* lowering = std::get_if<Lowering>(&statement.action);
      if (lowering == nullptr) continue;
      *lowering = [own = Digest().add(seed).add(position++).value(), lower = std::move(*lowering)](
                      Graph& graph, const Values& inputs) {
        graph.seed = own;
        return lower(graph, inputs);
      };
    }
  }
}

template <class Source>
Model load_from(const Source& source, std::string_view name, const LoadOptions& options) {
  const int threads = thread_count(options);
  PlanOptions plan = plan_options(options);
  return with_module(source, name, options, [&](Module module) {
    require(module.refusal.empty(), "{}", module.refusal);
    adjust_entry_points(module, options);
    keep_state(module, options.state);
    if (options.seed) seed_draws(module, *options.seed);
    take_frames(module, options.frames);
    if (std::ranges::any_of(module.entry_points[0].inputs, lacks_an_extent))
      plan.backends = host_backends(options, true);
    return Model(std::make_shared<const Model::State>(std::move(module), std::move(plan), threads));
  });
}

}  // namespace

Model load(const std::filesystem::path& path, const LoadOptions& options) {
  return load_from(path, path.string(), options);
}

Model load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return load_from(bytes, "the model", options);
}

ModelInfo inspect(const std::filesystem::path& path, const Limits& limits) {
  return with_module(path, path.string(), {.limits = limits}, summarize);
}

ModelInfo inspect(std::span<const std::byte> bytes, const Limits& limits) {
  return with_module(bytes, "the model", {.limits = limits}, summarize);
}

std::vector<DeviceInfo> devices() { return opencl::list_devices(); }

std::string_view version() { return FUSELET_VERSION; }
std::string_view cpu_tier() { return to_text(chosen_tier()); }

}  // namespace fuselet
