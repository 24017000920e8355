#include <algorithm>

#include "api/inspection.h"
#include "api/state.h"

namespace fuselet {
namespace {

template <class Named>
size_t find_named(std::string_view name, std::span<const Named> all, std::string_view kind) {
  const auto found = std::ranges::find(all, name, &Named::name);
  if (found != all.end()) return found - all.begin();
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Named& each : all) names.push_back(text("\"{}\"", each.name));
  fail("the model has no {} named \"{}\"; it has {}", kind, name,
       names.empty() ? "none" : join(names));
}

Program::Outline outline(const Model::State& model, const EntryPoint& entry,
                         const std::map<std::string, Shape>& shapes) {
  Types types;
  for (const TensorInfo& input : entry.inputs) {
    types.push_back({input.dtype, input.shape, input.quantization});
    std::ranges::replace(types.back().shape, -1, 1);
  }
  for (const auto& [name, shape] : shapes) {
    const size_t position = position_of(name, entry.inputs, "input");
    check_shape(entry.inputs[position], shape);
    types[position].shape = shape;
  }
  for (const HeldTensor& variable : model.variables) types.push_back(variable.type);
  return model.program.outline(entry.function, types);
}

std::vector<HeldTensor> initial_variables(const Program& program) try {
  std::vector<HeldTensor> variables;
  if (!program.module().initializer) return variables;
  Executor executor(program, 1);
  // Nothing else could stop a load.
  executor.watchdog().loop_timeout = std::chrono::seconds(5);
  for (const Slot& initial : executor.run(*program.module().initializer, {}))
    variables.emplace_back().assign(initial);
  return variables;
} catch (const Watchdog::Stop& stop) {
  fail("in setting up the variables, {}", stop.reason);
}

}  // namespace

Model::State::State(Module module, PlanOptions options, int thread_count)
    : program(std::move(module), std::move(options)),
      threads(thread_count),
      entry_points(program.module().entry_points),
      variables(initial_variables(program)) {
  // Where the file gives all shapes, its faults show at load, and the first run is ready.
  EntryPoint& entry = entry_points[0];
  const auto is_open = [](const TensorInfo& input) {
    return !input.has_rank || std::ranges::count(input.shape, -1) > 0;
  };
  if (std::ranges::any_of(entry.inputs, is_open)) return;
  const Types outputs = outline(*this, entry, {}).outputs;
  const bool fixed = std::ranges::all_of(
      entry.inputs, [](const TensorInfo& input) { return input.dynamic_axes.empty(); });
  for (size_t i = 0; i < entry.outputs.size() && !outputs.empty(); ++i) {
    TensorInfo& output = entry.outputs[i];
    output.dtype = outputs[i].dtype;
    if (fixed || output.shape.size() != outputs[i].shape.size()) output.dynamic_axes.clear();
    output.shape = outputs[i].shape;
    output.has_rank = true;
  }
}

const EntryPoint& Model::State::entry_point(std::string_view signature) const {
  if (signature.empty()) return entry_points[0];
  return entry_points[1 + find_named(signature, std::span(entry_points).subspan(1), "signature")];
}

size_t position_of(const std::string& name, const std::vector<TensorInfo>& tensors,
                   std::string_view kind) {
  return find_named(name, std::span(tensors), kind);
}

void check_shape(const TensorInfo& input, const Shape& shape) {
  const auto is_dynamic = [&](size_t axis) {
    return std::ranges::count(input.dynamic_axes, static_cast<int>(axis)) > 0;
  };
  bool fits = !input.has_rank || shape.size() == input.shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    fits = shape[axis] >= 0 &&
           (!input.has_rank || shape[axis] == input.shape[axis] || is_dynamic(axis));
  }
  if (fits) return;
  std::vector<std::string> extents(input.shape.size());
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    extents[axis] = is_dynamic(axis) ? "any" : std::to_string(input.shape[axis]);
  }
  fail("input \"{}\" has the shape {}, but the model expects [{}]", input.name, shape,
       join(extents));
}

Model::Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

std::vector<std::string> Model::signatures() const {
  std::vector<std::string> names;
  for (const EntryPoint& entry : std::span(state_->entry_points).subspan(1))
    names.push_back(entry.name);
  return names;
}

const std::vector<TensorInfo>& Model::inputs(std::string_view signature) const {
  return state_->entry_point(signature).inputs;
}

const std::vector<TensorInfo>& Model::outputs(std::string_view signature) const {
  return state_->entry_point(signature).outputs;
}

std::vector<PlanStep> Model::plan(const std::map<std::string, Shape>& shapes,
                                  std::string_view signature) const try {
  const BudgetScope scope(state_->budget);
  return outline(*state_, state_->entry_point(signature), shapes).steps;
} catch (const std::bad_alloc&) {
  fail("out of memory");
}

Session Model::session() const try {
  Session session(std::make_unique<Session::State>(state_));
  session.reset();
  return session;
} catch (const std::bad_alloc&) {
  fail("out of memory");
}

ModelInfo Model::info() const {
  ModelInfo info = summarize(state_->program.module());
  info.outputs = outputs();
  return info;
}

std::span<const std::byte> Model::bytes() const {
  const std::vector<FilePtr>& files = state_->program.module().files;
  return files.size() == 1 ? files[0]->bytes() : std::span<const std::byte>();
}

}  // namespace fuselet
