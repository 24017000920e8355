// If, Loop and Scan.

#include <algorithm>
#include <array>

#include "import/onnx/table.h"
#include "import/onnx/tensor.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

LocalIds joined(std::initializer_list<std::span<const LocalId>> parts) {
  LocalIds all;
  for (const auto part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

LocalIds add_locals(Function& function, size_t count) {
  LocalIds ids(count);
  for (LocalId& id : ids) {
    id = static_cast<LocalId>(function.locals.size());
    function.locals.emplace_back();
  }
  return ids;
}

/// The empty results that a loop of no iterations gives for the body's outputs from `first` on.
/// Open extents count as 0.
TensorTypes empty_stacks(const GraphMessage& body, size_t first) {
  TensorTypes types;
  for (size_t i = first; i < body.outputs.size(); ++i) {
    const ValueMessage& output = body.outputs[i];
    Shape shape = output.shape.value_or(Shape{});
    std::ranges::replace(shape, -1, 0);
    shape.insert(shape.begin(), 0);
    const bool typed = output.element_type != 0;
    types.push_back({typed ? element_type(output.element_type) : DataType::float32, shape});
    types.back().validate();
  }
  return types;
}

void branch(const Expansion& node) {
  const If action{node.import(node.node.subgraph("then_branch")),
                  node.import(node.node.subgraph("else_branch"))};
  require(node.inputs.size() == 1, "the condition is missing");
  node.function.statements.push_back(
      {node.label, joined({node.inputs, node.captured}), node.outputs, action});
}

void loop(const Expansion& node) {
  const GraphMessage& body = node.node.subgraph("body");
  LocalIds inputs = node.inputs;
  inputs.resize(std::max<size_t>(inputs.size(), 2), no_local);
  const size_t carried = inputs.size() - 2;
  Loop action{node.import(body), carried, empty_stacks(body, 1 + carried)};
  LocalIds outputs = node.outputs;
  outputs.resize(std::max(outputs.size(), carried + action.empty_stacks.size()), no_local);
  node.function.statements.push_back(
      {node.label, joined({inputs, node.captured}), std::move(outputs), std::move(action)});
}

/// How a scanned tensor is walked.
struct Walk {
  int64_t axis = 0;
  bool backwards = false;

  [[nodiscard]] Value in_order(Value x) const {
    return backwards ? slice(x, 0, x.extent(0) - 1, x.extent(0), -1) : x;
  }
};

struct ScanNode {
  /// Takes the states, a slice of each input and the captured values. Gives the states and a slice
  /// of each output.
  size_t body = 0;
  size_t states = 0;
  std::vector<Walk> inputs{};
  std::vector<Walk> outputs{};
  TensorTypes empty_stacks{};
};

/// The body of a loop that captures the scanned inputs, and takes a slice of each in turn.
Function step_of(const ScanNode& scan, const std::string& label, size_t captures) {
  Function step;
  const LocalIds counters = add_locals(step, 2);
  const LocalIds states = add_locals(step, scan.states);
  const LocalIds wholes = add_locals(step, scan.inputs.size());
  const LocalIds captured = add_locals(step, captures);
  const LocalIds slices = add_locals(step, scan.inputs.size());
  const LocalIds results = add_locals(step, scan.states + scan.outputs.size());
  step.inputs = joined({counters, states, wholes, captured});
  step.outputs = joined({std::span(counters).last(1), results});
  for (size_t i = 0; i < wholes.size(); ++i) {
    const Lowering take = [](Graph& /*graph*/, const Values& inputs) {
      return Values{gather(inputs[0], inputs[1], 0)};
    };
    step.statements.push_back({label, {wholes[i], counters[0]}, {slices[i]}, take});
  }
  step.statements.push_back({label, joined({states, slices, captured}), results, Call{scan.body}});
  return step;
}

/// A loop, between statements that turn the scanned axes to the front and back again.
void add_scan(const ScanNode& scan, const Expansion& node) {
  Function& function = node.function;
  const auto wholes = std::span(node.inputs).subspan(scan.states);
  const LocalIds turned = add_locals(function, wholes.size());
  const LocalIds trips{add_locals(function, 1)[0], no_local};
  const Lowering turn = [walks = scan.inputs](Graph& graph, const Values& inputs) {
    const Extent length = inputs[0].extent(walks[0].axis);
    Values outputs{graph.extents(DataType::int64, {}, {length})};
    for (size_t i = 0; i < walks.size(); ++i) {
      require(inputs[i].extent(walks[i].axis) == length,
              "the scanned axes of {} and {} differ in length", inputs[0], inputs[i]);
      outputs.push_back(walks[i].in_order(move_axis(inputs[i], walks[i].axis, 0)));
    }
    return outputs;
  };
  function.statements.push_back(
      {node.label, joined({wholes}), joined({std::span(trips).first(1), turned}), turn});

  const LocalIds stacks = add_locals(function, scan.outputs.size());
  node.functions.push_back(step_of(scan, node.label, node.captured.size()));
  function.statements.push_back(
      {node.label,
       joined({trips, std::span(node.inputs).first(scan.states), turned, node.captured}),
       joined({std::span(node.outputs).first(scan.states), stacks}),
       Loop{node.functions.size() - 1, scan.states, scan.empty_stacks}});
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Lowering turn_back = [walk = scan.outputs[i]](Graph& /*graph*/, const Values& inputs) {
      return Values{move_axis(walk.in_order(inputs[0]), 0, walk.axis)};
    };
    function.statements.push_back(
        {node.label, {stacks[i]}, {node.outputs[scan.states + i]}, turn_back});
  }
}

std::vector<Walk> walks_of(const Node& node, std::string_view axes_name,
                           std::string_view directions_name, size_t count) {
  const Ints axes = node.ints(axes_name, Ints(count));
  const Ints directions = node.ints(directions_name, Ints(count));
  require(axes.size() == count && directions.size() == count, "{} and {} must have {} elements",
          axes_name, directions_name, count);
  std::vector<Walk> walks(count);
  for (size_t i = 0; i < count; ++i) walks[i] = {axes[i], directions[i] != 0};
  return walks;
}

/// Opset 8 gives every tensor a batch axis, so a second scan runs the first on each sequence.
void add_batched_scan(const ScanNode& scan, const GraphMessage& body, const Expansion& node) {
  Function per_sequence;
  Expansion inner{node.node,
                  per_sequence,
                  node.functions,
                  node.label,
                  add_locals(per_sequence, node.inputs.size()),
                  add_locals(per_sequence, node.outputs.size()),
                  add_locals(per_sequence, node.captured.size()),
                  node.import};
  per_sequence.inputs = joined({inner.inputs, inner.captured});
  per_sequence.outputs = inner.outputs;
  add_scan(scan, inner);
  node.functions.push_back(std::move(per_sequence));
  TensorTypes stacks = empty_stacks(body, 0);
  for (TensorType& type : std::span(stacks).subspan(scan.states)) {
    type.shape.insert(type.shape.begin(), 0);
  }
  add_scan({node.functions.size() - 1, 0, std::vector<Walk>(node.inputs.size()),
            std::vector<Walk>(node.outputs.size()), std::move(stacks)},
           node);
}

void scan_rule(const Expansion& given) {
  Expansion node = given;
  const bool batched = node.node.opset() < 9;
  if (batched) {
    require(!node.inputs.empty() && node.inputs[0] == no_local, "sequence_lens is not supported");
    node.inputs.erase(node.inputs.begin());
  }
  const GraphMessage& body = node.node.subgraph("body");
  const int64_t scanned = node.node.integer("num_scan_inputs");
  require(scanned >= 1 && scanned <= std::ssize(node.inputs),
          "num_scan_inputs = {} does not fit its {} inputs", scanned, node.inputs.size());
  const size_t states = node.inputs.size() - scanned;
  require(body.outputs.size() >= std::max(states, node.outputs.size()),
          "its body has only {} outputs", body.outputs.size());
  node.outputs.resize(body.outputs.size(), no_local);
  const ScanNode scan{node.import(body), states,
                      walks_of(node.node, "scan_input_axes",
                               batched ? "directions" : "scan_input_directions", scanned),
                      walks_of(node.node, "scan_output_axes", "scan_output_directions",
                               body.outputs.size() - states),
                      empty_stacks(body, states)};
  batched ? add_batched_scan(scan, body, node) : add_scan(scan, node);
}

constexpr auto control_flow_table = std::to_array<Rule>({
    {"If", 1, "else_branch then_branch", branch},
    {"Loop", any_number, "body", loop},
    {"Scan", any_number,
     "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     scan_rule},
});

}  // namespace

Rules control_flow_rules() { return control_flow_table; }

}  // namespace fuselet::onnx
