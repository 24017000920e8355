#include "backends/opencl/compiler.h"

#include <unordered_map>

#include "backends/opencl/kernels/anchors.h"
#include "backends/opencl/kernels/fourier_kernel.h"
#include "backends/opencl/programs.h"
#include "backends/opencl/run/placement.h"
#include "backends/opencl/run/stage_step.h"
#include "backends/opencl/tuning.h"
#include "base/watchdog.h"
#include "ops/detection/detection.h"
#include "ops/layers/frame.h"
#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/math/counting.h"
#include "ops/math/sorting.h"
#include "ops/movement/scatter.h"
#include "ops/quantization/blocks.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/scan.h"
#include "ops/signal/fourier.h"

namespace fuselet::opencl {
namespace {

constexpr auto own_kernels = std::to_array<std::pair<std::string_view, std::string (*)(Writer&)>>({
    {Accumulate::name, write_accumulate},
    {Attention::name, write_attention},
    {Detect::name, write_detection},
    {Fourier::name, write_fourier},
    {NonMaxSuppression::name, write_suppression},
    {QuantizedSoftmax::name, write_rows},
    {RmsNormalize::name, write_rows},
    {SampleFrame::name, write_frame},
    {Scan::name, write_scan},
    {Scatter::name, write_scatter},
    {Softmax::name, write_rows},
    {Standardize::name, write_rows},
    {TopK::name, write_top_k},
});

Kernel write_kernel(const Target& target, const Fusion& fusion, const Group& group) {
  const auto written = [&](FunctionRef<std::string(Writer&)> write) {
    Writer writer(target, fusion, group);
    const std::string name = write(writer);
    return std::move(writer).kernel(name);
  };
  const Node& node = *group.anchor;
  may_stop_planning();
  node.outputs[0].graph().blame(node.origin);
  const std::optional<Folding> folding = Folding::of(node);
  if (!folding && (is_product(node) || node.op.as<BlockMatMul>() != nullptr)) {
    const auto tiled = [&](const Tiling& tiling) {
      return written([&](Writer& writer) {
        return tiling.is_for_matrix_units() ? write_matrix_product(writer, tiling)
                                            : write_product(writer, tiling);
      });
    };
    return tuned_kernel(target, product_shape(node, fusion, target), tiled, fusion);
  }
  return written([&](Writer& writer) {
    if (folding && takes_whole_windows(node, *folding, target))
      return write_windows(writer, *folding);
    if (folding && !folding->is_short()) return write_fold(writer, *folding);
    if (group.updates_in_place) return write_append(writer);
    if (node.op.as<Attention>() != nullptr && suits_matrix_attention(node, target))
      return write_matrix_attention(writer);
    const auto* own = std::ranges::find(own_kernels, node.op->name(),
                                        [](const auto& entry) { return entry.first; });
    return own != own_kernels.end() ? own->second(writer) : write_map(writer);
  });
}

/// For the plan.
Match match_of(const Kernel& kernel, const Group& group) {
  Match match{.nodes = kernel.nodes, .kernel = kernel.name};
  for (const Node* node : kernel.nodes) {
    if (node != group.anchor && is_product(*node)) match.kernel = "depthwise | " + match.kernel;
  }
  if (group.normalization != nullptr) match.kernel = "normalize | " + match.kernel;
  for (const Argument& argument : kernel.arguments) {
    if (argument.value && std::ranges::count(group.stored, argument.value) == 0)
      match.inputs.push_back({argument.value});
  }
  for (const Value value : group.stored) match.outputs.push_back({value});
  return match;
}

std::string label_of(const Kernel& kernel) {
  Origin origin;
  for (const Node* node : kernel.nodes) extend(origin, node->origin);
  std::vector<std::string> labels;
  for (const std::string* label : origin) labels.push_back(*label);
  return join(labels);
}

/// One attempt, within the target's limits.
struct Compilation {
  Compilation(const Target& target, const Fusion& fusion) {
    std::vector<std::string> sources;
    std::unordered_map<std::string, size_t> functions;
    for (const std::vector<Group>& groups : fusion.groups()) {
      executable->stages.push_back(
          {.first = kernels.size(), .last = kernels.size() + groups.size()});
      CompiledStage& stage = compiled.emplace_back();
      for (const Group& group : groups) {
        const Kernel& kernel = kernels.emplace_back(write_kernel(target, fusion, group));
        const auto [found, is_new] = functions.try_emplace(kernel.source({}), functions.size());
        stage.kernels.push_back(
            {match_of(kernel, group), kernel.source(function_name(found->second))});
        if (is_new) sources.push_back(stage.kernels.back().source);
        if (is_new) group_sizes.push_back(kernel.group_size);
        executable->launches.push_back({.function = found->second,
                                        .extents = kernel.extents,
                                        .groups = kernel.groups,
                                        .group_size = static_cast<size_t>(kernel.group_size),
                                        .label = label_of(kernel)});
      }
    }
    executable->device = target.device;
    executable->programs = Programs(sources, target, target.cache);
  }

  /// A kernel that needs many registers may allow a smaller group than its device does. Returns
  /// the least that any allows which asks for more, or `usual`.
  [[nodiscard]] int64_t allowed_group_size(int64_t usual) const {
    for (size_t function = 0; function < group_sizes.size(); ++function) {
      const int64_t allowed =
          executable->device->largest_group(executable->programs.make_kernel(function).get());
      if (allowed < group_sizes[function]) usual = std::min(usual, allowed);
    }
    return usual;
  }

  std::shared_ptr<Executable> executable = std::make_shared<Executable>();
  std::vector<Kernel> kernels;
  std::vector<CompiledStage> compiled;
  /// By function.
  Ints group_sizes;
};

}  // namespace

std::vector<CompiledStage> compile_stages(Target target, std::span<const Stage> stages,
                                          WeightCache& weights) {
  const Fusion fusion(target, stages);
  while (true) {
    Compilation attempt(target, fusion);
    const int64_t allowed = attempt.allowed_group_size(target.limits.group_size);
    if (allowed < target.limits.group_size) {
      require(allowed > 0, "{} has too few registers for a generated kernel",
              target.device->info().name);
      target.limits.group_size = allowed;
      continue;
    }
    place_arguments(*attempt.executable, attempt.compiled, attempt.kernels, stages, fusion, target,
                    weights);
    for (size_t i = 0; i < stages.size(); ++i)
      attempt.compiled[i].step = make_stage_step(attempt.executable, i);
    return std::move(attempt.compiled);
  }
}

}  // namespace fuselet::opencl
