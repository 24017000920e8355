#include <fuselet/graph_builder.h>

#include <algorithm>

#include "api/inspection.h"
#include "api/options.h"
#include "api/state.h"
#include "functions/lowering.h"

namespace fuselet {

namespace {

/// Each operation is tried with both of these for all open extents, which shows those of its
/// result. Most strides and reshapes divide them.
constexpr std::array<int64_t, 2> trial_extents{480, 960};
using TrialTypes = std::array<TensorType, trial_extents.size()>;

TensorType with_open_extents(const TrialTypes& types) {
  TensorType type = types[0];
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    if (type.shape[axis] != types[1].shape[axis]) type.shape[axis] = -1;
  }
  return type;
}

}  // namespace

struct GraphBuilder::State {
  LocalId add(Local local, TrialTypes trial_types) {
    function.locals.push_back(std::move(local));
    types.push_back(std::move(trial_types));
    return static_cast<LocalId>(types.size() - 1);
  }

  static void name(std::vector<TensorInfo>& tensors, const std::string& name,
                   const TrialTypes& types, std::string_view kind) {
    require(!name.empty(), "an {} needs a name", kind);
    require(std::ranges::count(tensors, name, &TensorInfo::name) == 0,
            "there is an {} named \"{}\" already", kind, name);
    const TensorType type = with_open_extents(types);
    tensors.push_back({name, type.shape, type.dtype, type.quantization});
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (type.shape[axis] < 0) tensors.back().dynamic_axes.push_back(axis);
    }
  }

  Function function;
  /// By local.
  std::vector<TrialTypes> types;
  EntryPoint entry;
  std::map<std::string, int64_t> operators;
  /// Whether all that could ask for it did. Empty while none could.
  std::optional<bool> fast_math;
};

GraphBuilder::GraphBuilder() : state_(std::make_unique<State>()) {}
GraphBuilder::GraphBuilder(GraphBuilder&&) noexcept = default;
GraphBuilder& GraphBuilder::operator=(GraphBuilder&&) noexcept = default;
GraphBuilder::~GraphBuilder() = default;

size_t GraphBuilder::number_of(Tensor tensor) const {
  require(tensor.owner_ == state_.get() && tensor.number_ < state_->types.size(),
          "a tensor is not of this builder");
  return tensor.number_;
}

GraphBuilder::Tensor GraphBuilder::latest() const {
  Tensor tensor;
  tensor.owner_ = state_.get();
  tensor.number_ = state_->types.size() - 1;
  return tensor;
}

GraphBuilder::Tensor GraphBuilder::input(const std::string& name,
                                         const functions::Description& description) {
  require(description.constant == nullptr, "input \"{}\" must not be constant", name);
  TrialTypes types;
  for (size_t trial = 0; trial < types.size(); ++trial) {
    functions::Description fixed = description;
    std::ranges::replace(fixed.shape, -1, trial_extents[trial]);
    types[trial] = functions::type_of(fixed);
  }
  State::name(state_->entry.inputs, name, types, "input");
  state_->function.inputs.push_back(state_->add({name}, types));
  return latest();
}

GraphBuilder::Tensor GraphBuilder::constant(const functions::Description& description) {
  const TensorType type = functions::type_of(description);
  require(description.constant != nullptr || type.size() == 0, "a constant needs its elements");
  const std::span bytes(static_cast<const std::byte*>(description.constant),
                        static_cast<size_t>(type.bytes()));
  state_->add({{}, Constant::copy_of(bytes), type}, {type, type});
  return latest();
}

GraphBuilder::Tensor GraphBuilder::add(const functions::Operation& operation,
                                       const std::vector<Tensor>& inputs,
                                       const Quantization& output) {
  Statement statement{.label = text("node {} ({})", state_->function.statements.size(),
                                    functions::name_of(operation))};
  const Lowering lowering = [operation, output](Graph& /*graph*/, const Values& operands) {
    return Values{functions::lower(operation, operands, output)};
  };
  bool is_open = false;
  for (const Tensor input : inputs) {
    const size_t number = number_of(input);
    statement.inputs.push_back(static_cast<LocalId>(number));
    is_open |= state_->types[number][0] != state_->types[number][1];
  }
  const auto result_in = [&](size_t trial) -> TensorType {
    try {
      Graph graph;
      Values operands;
      for (const LocalId input : statement.inputs) {
        operands.push_back(graph.add_input(state_->types[input][trial]));
        operands.back().set_name(state_->function.locals[input].name);
      }
      return lowering(graph, operands)[0].type();
    } catch (const Error& error) {
      fail("{}: {}{}", statement.label, error.what(),
           is_open
               ? text(", where {} stands for each open extent of an input", trial_extents[trial])
               : "");
    }
  };
  const TensorType first = result_in(0);
  statement.outputs = {state_->add({}, {first, is_open ? result_in(1) : first})};
  statement.action = lowering;
  ++state_->operators[std::string(functions::name_of(operation))];
  state_->function.statements.push_back(std::move(statement));
  if (const std::optional<bool> allows = functions::allows_fast_math(operation))
    state_->fast_math = *allows && state_->fast_math.value_or(true);
  return latest();
}

void GraphBuilder::output(const std::string& name, Tensor tensor) {
  const size_t number = number_of(tensor);
  State::name(state_->entry.outputs, name, state_->types[number], "output");
  state_->function.outputs.push_back(static_cast<LocalId>(number));
}

functions::Description GraphBuilder::describe(Tensor tensor) const {
  const TensorType type = with_open_extents(state_->types[number_of(tensor)]);
  return {type.dtype, type.shape, type.quantization};
}

Model GraphBuilder::build(const LoadOptions& options) const {
  require(!state_->entry.outputs.empty(), "the graph has no output");
  LoadOptions own = options;
  own.fast_math |= state_->fast_math.value_or(false);
  const auto budget = std::make_shared<Budget>(own.limits);
  const BudgetScope scope(budget);
  require_nodes(std::ssize(state_->function.statements));
  Module module{{state_->function}, {state_->entry}};
  module.info.operators = state_->operators;
  adjust_entry_points(module, own);
  take_frames(module, own.frames);
  PlanOptions plan = plan_options(own);
  if (std::ranges::any_of(module.entry_points[0].inputs, lacks_an_extent))
    plan.backends = host_backends(own, true);
  return Model(
      std::make_shared<const Model::State>(std::move(module), std::move(plan), thread_count(own)));
}

}  // namespace fuselet
