// Finds what devices can run, by planning each operation on its own.
#include <algorithm>
#include <map>
#include <optional>

#include "nnapi/devices.h"
#include "nnapi/lowering.h"
#include "nnapi/table.h"

namespace fuselet::nnapi {
namespace {

class SupportTrial {
 public:
  explicit SupportTrial(const Devices& devices) {
    // The host runs whatever is valid, and plans it when the shapes come.
    if (std::ranges::all_of(devices,
                            [](const auto* device) { return device->backend == "opencl"; })) {
      options_ = plan_options_for(devices, false);
      options_->strict = options_->only_checks = true;
    }
  }

  const std::vector<std::string>& refusals(const Network& network) {
    if (known_.contains(&network)) return known_[&network];
    std::vector<std::optional<Shape>> shapes;
    for (const OperandEntry& operand : network.operands)
      shapes.push_back(operand.type.is_known() ? std::optional(operand.type.shape) : std::nullopt);
    std::vector<std::string> reasons(network.operations.size());
    for (const size_t position : network.order) {
      const OperationEntry& entry = network.operations[position];
      try {
        if (!try_operation(network, entry, shapes) && options_)
          fail("its shapes are not known before a run");
      } catch (const Error& error) {
        if (options_ || !may_omit_inputs(network, entry))
          reasons[position] = text("{}: {}", entry.label, error.what());
      }
    }
    return known_[&network] = std::move(reasons);
  }

 private:
  /// Returns false if only a run can tell.
  bool try_operation(const Network& network, const OperationEntry& entry,
                     std::vector<std::optional<Shape>>& shapes) {
    auto graph = std::make_unique<Graph>();
    Values inputs;
    for (const uint32_t index : entry.inputs) {
      const OperandEntry& operand = network.operands[index];
      if (operand.referenced) {
        for (const std::string& reason : refusals(*operand.referenced))
          require(reason.empty(), "{}", reason);
      } else if (operand.lifetime == OperandEntry::omitted) {
        inputs.emplace_back();
      } else if (operand.value) {
        inputs.push_back(graph->add_constant(operand.type.tensor(), operand.value));
      } else if (shapes[index]) {
        inputs.push_back(graph->add_input({operand.type.dtype, *shapes[index]}));
      } else {
        return false;
      }
    }
    if (entry.rule->is_control_flow()) return true;
    if (entry.rule->prelude.results > 0) return false;
    try {
      graph->finish(lower({network, entry, *graph, inputs}));
    } catch (const NeedsValue&) {
      return false;
    }
    for (size_t i = 0; i < entry.outputs.size(); ++i)
      shapes[entry.outputs[i]] = graph->outputs()[i].shape();
    WeightCache weights;
    if (options_) partition(std::move(graph), *options_, weights);
    return true;
  }

  std::optional<PlanOptions> options_;
  std::map<const Network*, std::vector<std::string>> known_;
};

}  // namespace

std::vector<std::string> refusals(const Network& network, const Devices& devices) {
  return SupportTrial(devices).refusals(network);
}

}  // namespace fuselet::nnapi

int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices,
    uint32_t numDevices, bool* supportedOps) {
  using namespace fuselet::nnapi;
  return guarded(
      __func__, {{model, "model"}, {devices, "devices"}, {supportedOps, "supportedOps"}}, [&] {
        require_state((*model)->state == Network::finished, "the model is not finished");
        for (const std::string& reason : refusals(**model, devices_from(devices, numDevices))) {
          *supportedOps++ = reason.empty();
          if (!reason.empty()) log_line("not supported: " + reason);
        }
      });
}
