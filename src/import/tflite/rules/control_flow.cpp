// Calls, branches, loops and resource variables.
#include <algorithm>
#include <utility>

#include "import/tflite/subgraph.h"

namespace fuselet::tflite {
namespace {

using Step = SubgraphImporter::Step;

template <class Options>
void call(SubgraphImporter& here, const Step& step) {
  const size_t callee =
      here.callee(step, step.options.read(&Options::subgraph), step.inputs, step.outputs.size());
  here.define(step, here.builder.call(step.label, {callee}, step.inputs));
}

/// The inputs after the one that chooses the branch.
Locals branch_arguments(const Step& step) {
  require(!step.inputs.empty(), "{}: input 0 is missing", step.label);
  return {step.inputs.begin() + 1, step.inputs.end()};
}

void branch(SubgraphImporter& here, const Step& step) {
  using Options = schema::IfOptionsT;
  const Locals arguments = branch_arguments(step);
  std::vector<size_t> callees;
  for (const int index :
       {step.options.read(&Options::then_subgraph), step.options.read(&Options::else_subgraph)}) {
    callees.push_back(here.callee(step, index, arguments, step.outputs.size()));
  }
  here.define(step, here.builder.call(step.label, callees, arguments, step.inputs[0]));
}

/// Makes a function that finds its branch among `callees` by binary search. The first callee has
/// the index `first`, and an index out of range takes the last.
size_t bisection(Import& import, const Step& step, std::span<const size_t> callees, size_t first) {
  FunctionBuilder builder(import.module, 0, import.variables.size());
  const Locals inputs = builder.add(step.inputs.size());
  const size_t half = callees.size() / 2;
  if (half == 0) {
    const Locals results =
        builder.call(step.label, {callees[0]}, {inputs.begin() + 1, inputs.end()});
    return std::move(builder).finish(inputs, results);
  }
  const LocalId is_low = builder.add();
  builder.add(
      {step.label, {inputs[0]}, {is_low}, [end = first + half](Graph& graph, const Values& index) {
         const int64_t chosen = index[0].integer();
         const bool low = chosen >= 0 && std::cmp_less(chosen, end);
         return Values{graph.scalar(DataType::boolean, low ? 1 : 0)};
       }});
  const std::vector halves{bisection(import, step, callees.first(half), first),
                           bisection(import, step, callees.subspan(half), first + half)};
  const Locals results = builder.call(step.label, halves, inputs, is_low);
  return std::move(builder).finish(inputs, results);
}

void branch_by_index(SubgraphImporter& here, const Step& step) {
  std::vector<size_t> callees;
  for (const int64_t index : step.options.read(&schema::CaseOptionsT::subgraphs)) {
    callees.push_back(here.callee(step, index, branch_arguments(step), step.outputs.size()));
  }
  require(!callees.empty(), "{}: it has no branches", step.label);
  here.define(
      step, here.builder.call(step.label, {bisection(here.import, step, callees, 0)}, step.inputs));
}

void loop(SubgraphImporter& here, const Step& step) {
  using Options = schema::WhileOptionsT;
  const size_t condition =
      here.callee(step, step.options.read(&Options::condition), step.inputs, 1);
  const size_t body =
      here.callee(step, step.options.read(&Options::body), step.inputs, step.inputs.size());
  here.define(step, here.builder.repeat(step.label, condition, body, step.inputs));
}

void call_once(SubgraphImporter& here, const Step& step) {
  const int64_t index = step.options.read(&schema::CallOnceOptionsT::subgraph);
  here.callee(step, index, {}, 0);
  if (std::ranges::count(here.import.setups, index) == 0) here.import.setups.push_back(index);
}

void handle(SubgraphImporter& here, const Step& step) {
  here.define(step, {here.add_handle(here.import.variables.of_handle(step.options))});
}

void read_variable(SubgraphImporter& here, const Step& step) {
  const std::optional<size_t> variable = here.variable_of(step);
  if (!variable) return;
  here.define(step, {here.builder.variables[*variable]});
  here.import.variables.note_read(*variable, here.builder[step.outputs[0]]);
}

void assign_variable(SubgraphImporter& here, const Step& step) {
  const std::optional<size_t> variable = here.variable_of(step);
  require(step.inputs.size() > 1 && step.inputs[1] != no_local, "{}: input 1 is missing",
          step.label);
  if (variable) here.builder.variables[*variable] = step.inputs[1];
}

constexpr ControlRule control_table[] = {
    {"ASSIGN_VARIABLE", assign_variable, 2},
    {"CALL", call<schema::CallOptionsT>},
    {"CALL_ONCE", call_once, 0},
    {"IF", branch},
    {"READ_VARIABLE", read_variable, 1},
    {"STABLEHLO_CASE", branch_by_index},
    {"STABLEHLO_COMPOSITE", call<schema::CompositeOptionsT>},
    {"VAR_HANDLE", handle, 0},
    {"WHILE", loop},
};

}  // namespace

std::span<const ControlRule> control_rules() { return control_table; }

}  // namespace fuselet::tflite
