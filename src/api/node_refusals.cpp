// Finds the nodes that cannot run. Rules refuse much only when they see their operands' types, so
// the main function is lowered on trial.
#include <fuselet/fuselet.h>

#include <algorithm>
#include <unordered_map>

#include "api/loading.h"
#include "graph/graph.h"

namespace fuselet {
namespace {

/// For each node: nothing if the trial did not reach it, and else its error or an empty string.
using Outcomes = std::vector<std::optional<std::string>>;

Values trial_locals(const Function& function, const EntryPoint& entry, int64_t open_extent,
                    Graph& graph) {
  Values values(function.locals.size());
  for (size_t id = 0; id < values.size(); ++id) {
    const Local& local = function.locals[id];
    if (local.constant) values[id] = graph.add_constant(local.type, local.constant);
  }
  // The entry point lacks the inputs whose types are refused, so the others are found by name.
  std::unordered_map<std::string_view, LocalId> ids;
  for (const LocalId id : function.inputs) ids.emplace(function.locals[id].name, id);
  for (const TensorInfo& input : entry.inputs) {
    if (!input.has_rank) continue;
    TensorType type{input.dtype, input.shape, input.quantization};
    for (const int axis : input.dynamic_axes) type.shape[axis] = open_extent;
    values[input.index >= 0 ? input.index : ids.at(input.name)] = graph.add_input(type);
  }
  return values;
}

Outcomes lower_on_trial(const Module& module, int64_t open_extent) {
  const EntryPoint& entry = module.entry_points[0];
  const Function& function = module.functions[entry.function];
  Graph graph;
  Values values = trial_locals(function, entry, open_extent, graph);
  Outcomes outcomes(module.node_refusals.size());
  for (const Statement& statement : function.statements) {
    const auto* lowering = std::get_if<Lowering>(&statement.action);
    const auto is_unknown = [&](LocalId id) { return id != no_local && !values[id]; };
    if (lowering == nullptr || !statement.node || !module.node_refusals[*statement.node].empty() ||
        std::ranges::any_of(statement.inputs, is_unknown))
      continue;
    Values inputs;
    for (const LocalId id : statement.inputs)
      inputs.push_back(id == no_local ? Value{} : values[id]);
    std::optional<std::string>& outcome = outcomes[*statement.node];
    try {
      const Values outputs = (*lowering)(graph, inputs);
      for (size_t i = 0; i < statement.outputs.size(); ++i) {
        if (statement.outputs[i] == no_local) continue;
        require(i < outputs.size() && outputs[i], "the operator has no output {}", i);
        values[statement.outputs[i]] = outputs[i];
      }
      outcome = "";
    } catch (const NeedsValue&) {
      outcome.reset();
    } catch (const Error& error) {
      outcome = error.what();
    }
  }
  return outcomes;
}

/// A model need not work at the extents of a trial. So an error counts only if another trial gives
/// the same, and none gets past the node.
std::vector<std::string> refusals_of(const Module& module) {
  require(module.info.bundled_models.empty() || module.refusal.empty(), "{}", module.refusal);
  std::vector<std::string> refusals = module.node_refusals;
  const auto is_error = [](const auto& outcome) { return outcome && !outcome->empty(); };
  const Outcomes first = lower_on_trial(module, 32);
  if (std::ranges::any_of(first, is_error)) {
    const Outcomes second = lower_on_trial(module, 48);
    const Outcomes third = lower_on_trial(module, 1);
    for (size_t node = 0; node < first.size(); ++node) {
      if (is_error(first[node]) && second[node] == first[node] && third[node] != "")
        refusals[node] = first[node].value_or("");
    }
  }
  require(module.refusal.empty() || !std::ranges::all_of(refusals, &std::string::empty), "{}",
          module.refusal);
  return refusals;
}

}  // namespace

std::vector<std::string> node_refusals(std::span<const std::byte> bytes,
                                       const LoadOptions& options) {
  return with_module(bytes, "the model", options, refusals_of);
}

}  // namespace fuselet
