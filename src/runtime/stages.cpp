#include "runtime/stages.h"

#include <algorithm>

#include "ops/movement/view.h"

namespace fuselet {
namespace {

using Part = Partition::Part;

bool only_renames(const Part& part) { return !part.on_device && !part.match.step; }

Values inputs_of(const Part& part) {
  Values inputs = part.on_device ? part.match.nodes[0]->inputs : Values{};
  for (const Port& port : part.match.inputs) inputs.push_back(port.value);
  std::erase_if(inputs, [](Value input) { return !input || behind_reshapes(input).constant(); });
  return inputs;
}

/// Turns alternate: the host has the even ones, and the device the odd ones. Each part takes the
/// earliest that it can.
class Turns {
 public:
  explicit Turns(Partition& partition)
      : turns_(partition.graph->value_count()),
        first_readers_(turns_.size()),
        is_downloaded_(turns_.size()),
        host_reads_(turns_.size()) {
    for (Part& part : partition.parts) add(std::move(part));
    for (const Value output : partition.graph->outputs()) read_on_host(output);
    for (const Value value : uploaded_)
      stages[*first_readers_[value.index()]].uploads.push_back(value);
  }

  /// Each stage follows the host's parts of the same number.
  std::vector<Stage> stages;
  std::vector<std::vector<Part>> host_parts{1};

  [[nodiscard]] bool host_reads(Value value) const { return host_reads_[value.index()]; }

 private:
  size_t& turn_of(Value value) { return turns_[behind_reshapes(value).index()]; }

  void add(Part part) {
    const Values inputs = inputs_of(part);
    size_t turn = 0;
    for (const Value input : inputs) turn = std::max(turn, turn_of(input));
    if ((turn % 2 == 1) != part.on_device) ++turn;
    stages.resize(std::max(stages.size(), (turn + 1) / 2));
    host_parts.resize(stages.size() + 1);
    if (part.on_device) {
      const Node& node = *part.match.nodes[0];
      stages[turn / 2].nodes.push_back(&node);
      for (const Value output : node.outputs) turn_of(output) = turn;
      for (const Value input : inputs) {
        if (turn_of(input) % 2 == 0) upload(behind_reshapes(input), turn / 2);
      }
      return;
    }
    if (!only_renames(part)) {
      for (const Value input : inputs) read_on_host(input);
      for (const Port& port : part.match.outputs) turn_of(port.value) = turn;
    }
    host_parts[turn / 2].push_back(std::move(part));
  }

  void read_on_host(Value value) {
    if (turn_of(value) % 2 == 1) download(behind_reshapes(value));
    for (; made_by<Reshape>(value) != nullptr; value = value.producer()->inputs[0])
      host_reads_[value.index()] = true;
  }

  /// With the first stage that reads it.
  void upload(Value value, size_t stage) {
    std::optional<size_t>& first = first_readers_[value.index()];
    if (!first) uploaded_.push_back(value);
    first = std::min(first.value_or(stage), stage);
  }

  /// With the stage that made it.
  void download(Value value) {
    if (!is_downloaded_[value.index()]) stages[turn_of(value) / 2].downloads.push_back(value);
    is_downloaded_[value.index()] = true;
  }

  Values uploaded_;
  /// By value.
  std::vector<size_t> turns_;
  std::vector<std::optional<size_t>> first_readers_;
  std::vector<bool> is_downloaded_;
  std::vector<bool> host_reads_;
};

}  // namespace

void form_stages(Partition& partition, const DeviceBackend& device, WeightCache& weights) {
  Turns turns(partition);
  std::vector<CompiledStage> compiled = device.compile(turns.stages, weights);
  partition.parts.clear();
  for (size_t i = 0; i < turns.host_parts.size(); ++i) {
    for (Part& part : turns.host_parts[i]) {
      const Value output = part.match.outputs[0].value;
      if (!only_renames(part) || turns.host_reads(output) || behind_reshapes(output).constant())
        partition.parts.push_back(std::move(part));
    }
    if (i == compiled.size()) break;
    Part& part = partition.parts.emplace_back();
    part.on_device = true;
    part.match.step = std::move(compiled[i].step);
    for (const Value value : turns.stages[i].uploads) part.match.inputs.push_back({value});
    for (const Value value : turns.stages[i].downloads) part.match.outputs.push_back({value});
    for (const auto& [upload, download] : compiled[i].updates) {
      part.match.inputs[upload].is_updated = true;
      part.match.inputs[upload].updated_output = download;
    }
    for (CompiledStage::Kernel& kernel : compiled[i].kernels) {
      part.descriptions.emplace_back(describe(kernel.match)).device_tensors =
          std::move(kernel.tensors);
      PlanStep& description = part.descriptions.back().step;
      description.device_weight_bytes = kernel.weight_bytes;
      description.backend = device.name();
      description.source = std::move(kernel.source);
      part.kernels.push_back(std::move(kernel.match));
    }
  }
}

}  // namespace fuselet
