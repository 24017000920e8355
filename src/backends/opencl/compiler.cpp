#include "backends/opencl/compiler.h"

#include <algorithm>

#include "backends/opencl/anchors.h"
#include "backends/opencl/fourier_kernel.h"
#include "backends/opencl/placement.h"
#include "backends/opencl/tuning.h"
#include "ops/layers/frame.h"
#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/signal/fourier.h"

namespace fuselet::opencl {
namespace {

Kernel write_kernel(const Target& target, const Fusion& fusion, const Group& group) {
  const auto written = [&](FunctionRef<std::string(Writer&)> write) {
    Writer writer(target, fusion, group);
    const std::string name = write(writer);
    return std::move(writer).kernel(name);
  };
  const Node& node = *group.anchor;
  const std::optional<Folding> folding = Folding::of(node);
  if (!folding && is_product(node)) {
    const auto tiled = [&](const Tiling& tiling) {
      return written([&](Writer& writer) { return write_product(writer, tiling); });
    };
    return tuned_kernel(target, product_shape(node, fusion), tiled, fusion);
  }
  return written([&](Writer& writer) {
    if (folding && !folding->is_short()) return write_fold(writer, *folding);
    if (node.op.as<Fourier>() != nullptr) return write_fourier(writer);
    if (node.op.as<SampleFrame>() != nullptr) return write_frame(writer);
    const bool takes_rows = node.op.as<Softmax>() != nullptr ||
                            node.op.as<Standardize>() != nullptr ||
                            node.op.as<QuantizedSoftmax>() != nullptr;
    return takes_rows ? write_rows(writer) : write_map(writer);
  });
}

/// For the plan.
Match match_of(const Kernel& kernel, const Group& group) {
  Match match{.nodes = kernel.nodes, .kernel = kernel.name};
  for (const Node* node : kernel.nodes) {
    if (node != group.anchor && is_product(*node)) match.kernel = "depthwise | " + match.kernel;
  }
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
    std::string source = preamble(target.limits.divides_exactly);
    std::unordered_map<std::string, std::string> functions;
    for (const std::vector<Group>& groups : fusion.groups()) {
      executable->stages.push_back(
          {.first = kernels.size(), .last = kernels.size() + groups.size()});
      CompiledStage& stage = compiled.emplace_back();
      for (const Group& group : groups) {
        const Kernel& kernel = kernels.emplace_back(write_kernel(target, fusion, group));
        const auto [found, is_new] =
            functions.try_emplace(kernel.source({}), text("k{}", functions.size()));
        const std::string& function = found->second;
        stage.kernels.push_back({match_of(kernel, group), kernel.source(function)});
        if (is_new) source += stage.kernels.back().source;
        if (is_new) group_sizes.emplace_back(function, kernel.group_size);
        executable->launches.push_back({function,
                                        {},
                                        static_cast<size_t>(kernel.groups),
                                        static_cast<size_t>(kernel.group_size),
                                        label_of(kernel)});
      }
    }
    executable->device = target.device;
    executable->program = target.device->build(source, target.cache);
  }

  /// A kernel that needs many registers may allow a smaller group than its device does. Returns
  /// the least that any allows which asks for more, or `usual`.
  [[nodiscard]] int64_t allowed_group_size(int64_t usual) const {
    for (const auto& [function, size] : group_sizes) {
      const int64_t allowed = executable->device->largest_group(
          make_kernel(executable->program.get(), {function}, {}).get());
      if (allowed < size) usual = std::min(usual, allowed);
    }
    return usual;
  }

  std::shared_ptr<Executable> executable = std::make_shared<Executable>();
  std::vector<Kernel> kernels;
  std::vector<CompiledStage> compiled;
  /// Of each function.
  std::vector<std::pair<std::string, int64_t>> group_sizes;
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
    place_arguments(*attempt.executable, attempt.kernels, stages, fusion, target, weights);
    for (size_t i = 0; i < stages.size(); ++i)
      attempt.compiled[i].step = make_stage_step(attempt.executable, i);
    return std::move(attempt.compiled);
  }
}

}  // namespace fuselet::opencl
