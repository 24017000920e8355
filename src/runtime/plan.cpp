#include "runtime/plan.h"

#include <algorithm>
#include <chrono>

#include "base/float_mode.h"
#include "runtime/links.h"

namespace fuselet {

Plan::Plan(GraphPtr graph, const PlanOptions& options, WeightCache& weights)
    : backends_(options.backends) {
  Partition parts = partition(std::move(graph), options, weights);
  for (const Value output : parts.graph->outputs()) require_memory(output.type().bytes());
  if (options.only_checks && options.backends[0]->has_own_memory()) return;
  const MemoryPlan memory = plan_memory(parts, options.optimize);
  arena_bytes_ = memory.arena_bytes;
  require_memory(arena_bytes_);
  if (options.only_checks) return;
  link_steps(parts, memory);
  for (const Value output : parts.graph->outputs()) {
    results_.push_back({memory.locations[output.index()], output.type().bytes()});
  }
  for (const auto& [value, any_alignment] : memory.constants) {
    const Constant& constant = *value.constant();
    const auto read = any_alignment ? &Constant::read_unaligned : &Constant::read;
    constants_.push_back(weights.get(Digest().add(constant.identity()).add(uint64_t{any_alignment}),
                                     [&] { return (constant.*read)(); }));
  }
  for (size_t i = 0; i < parts.parts.size(); ++i) {
    if (memory.is_alias[i]) continue;
    auto& [match, descriptions, on_device, kernels] = parts.parts[i];
    const Scratch scratch = match.step->prepare(weights);
    scratch_.per_thread =
        std::max(scratch_.per_thread, round_up(scratch.per_thread, 2 * buffer_alignment));
    scratch_.shared = std::max(scratch_.shared, round_up(scratch.shared, buffer_alignment));
    Entry entry{std::move(match.step), {}, match.inputs.size(), std::move(descriptions), on_device};
    for (const Port& port : match.inputs)
      entry.operands.push_back(memory.locations[port.value.index()]);
    for (const Port& port : match.outputs)
      entry.operands.push_back(memory.locations[port.value.index()]);
    most_operands_ = std::max(most_operands_, entry.operands.size());
    entries_.push_back(std::move(entry));
  }
  block_count_ = 1 + parts.graph->inputs().size() + results_.size() + constants_.size();
}

void Plan::reserve(Workspace& workspace) const {
  if (workspace.arena.size() < arena_bytes_) {
    workspace.arena.reserve(arena_bytes_);
    workspace.arena.populate();
  }
  workspace.scratch.reserve(scratch_.shared + scratch_.per_thread * workspace.pool.size());
  workspace.blocks.reserve(block_count_);
  workspace.operands.reserve(most_operands_);
}

void Plan::run(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
               Workspace& workspace) const {
  reserve(workspace);
  const FloatMode mode(true);
  std::vector<std::byte*>& blocks = workspace.blocks;
  blocks.assign(1, workspace.arena.data());
  // No step writes to an input or a constant.
  for (const std::byte* input : inputs) blocks.push_back(const_cast<std::byte*>(input));
  blocks.insert(blocks.end(), outputs.begin(), outputs.end());
  for (const SharedBytes& constant : constants_)
    blocks.push_back(const_cast<std::byte*>(constant.get()));

  for (const Entry& entry : entries_) {
    workspace.watchdog.check();
    workspace.operands.clear();
    for (const Location& at : entry.operands) {
      workspace.operands.push_back({blocks[at.block] + at.offset, at.pitch});
    }
    const std::span<const Operand> operands = workspace.operands;
    std::span<double> seconds;
    if (workspace.profile) {
      std::vector<double>& kept = (*workspace.profile)[entry.step.get()];
      kept.resize(entry.descriptions.size());
      seconds = kept;
    }
    using Clock = std::chrono::steady_clock;
    const bool timed = workspace.profile && !entry.on_device;
    const Clock::time_point start = timed ? Clock::now() : Clock::time_point{};
    try {
      entry.step->run({operands.first(entry.input_count), operands.subspan(entry.input_count),
                       workspace.pool, workspace.scratch.data(),
                       workspace.scratch.data() + scratch_.shared, scratch_.per_thread,
                       &workspace.device, seconds});
    } catch (const Error& error) {
      if (entry.on_device) throw;
      fail("{}: {}", join(entry.descriptions[0].nodes), error.what());
    }
    if (timed) seconds[0] += std::chrono::duration<double>(Clock::now() - start).count();
  }
  for (size_t i = 0; i < results_.size(); ++i) {
    const std::byte* result = blocks[results_[i].location.block] + results_[i].location.offset;
    if (result != outputs[i]) std::copy_n(result, results_[i].bytes, outputs[i]);
  }
}

void Plan::describe(std::vector<PlanStep>& steps, const Workspace* workspace) const {
  const size_t earlier = steps.size();
  for (const Entry& entry : entries_) {
    const size_t first = steps.size();
    steps.insert(steps.end(), entry.descriptions.begin(), entry.descriptions.end());
    for (PlanStep& step : std::span(steps).subspan(first)) {
      for (size_t& position : step.follows) position += earlier;
      for (ArenaBlock& block : step.blocks) block.last_step += earlier;
    }
    if (workspace == nullptr || !workspace->profile) continue;
    const auto timed = workspace->profile->find(entry.step.get());
    for (size_t i = first; timed != workspace->profile->end() && i < steps.size(); ++i)
      steps[i].seconds = timed->second[i - first];
  }
}

}  // namespace fuselet
