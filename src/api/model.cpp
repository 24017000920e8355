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
  TensorTypes types;
  for (const TensorInfo& input : entry.inputs) {
    types.push_back({input.dtype, input.shape, input.quantization});
    std::ranges::replace(types.back().shape, -1, 1);
  }
  for (const auto& [name, shape] : shapes) {
    const size_t position = position_of(name, entry.inputs, "input");
    check_shape(entry.inputs[position], shape);
    types[position].shape = shape;
  }
  std::vector<Slot> slots;
  for (const TensorInfo& input : entry.inputs)
    slots.push_back({.type = &types[slots.size()], .open_axes = open_axes_of(input)});
  slots.resize(entry.argument_count());
  std::vector<FrameArguments> frames(entry.frames.size());
  for (size_t i = 0; i < frames.size(); ++i) frames[i].bind(entry, i, nullptr, slots);
  for (const HeldTensor& variable : model.variables)
    slots.push_back(
        {.type = &variable.type, .open_axes = variable.open_axes, .is_disposable = true});
  return model.program.outline(entry.function, slots);
}

/// Empty if they are not known. A dynamic axis has only a placeholder, usually 1, at which the
/// model need not work. An error counts only if it is the same at another extent.
TensorTypes outputs_at_declared_shapes(const Model::State& model, const EntryPoint& entry) try {
  return outline(model, entry, {}).outputs;
} catch (const Error& error) {
  std::map<std::string, Shape> others;
  for (const TensorInfo& input : entry.inputs) {
    for (const int axis : input.dynamic_axes)
      others.try_emplace(input.name, input.shape).first->second[axis] += 1;
  }
  if (others.empty()) throw;
  try {
    outline(model, entry, others);
  } catch (const Error& other) {
    if (std::string_view(other.what()) == error.what()) throw;
  }
  return {};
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

/// Real zeros, with 1 for each open extent.
HeldTensor zeros_like(const TensorInfo& input) {
  HeldTensor zeros{{input.dtype, input.shape, input.quantization}, {}, open_axes_of(input)};
  std::ranges::replace(zeros.type.shape, -1, 1);
  zeros.type.validate();
  zeros.bytes = Buffer(zeros.type.bytes());
  std::fill_n(zeros.bytes.data(), zeros.bytes.size(), std::byte{});
  if (const auto& offsets = input.quantization.zero_points; !offsets.empty())
    MutableArray{&zeros.type, zeros.bytes.data()}.write(Ints(zeros.type.size(), offsets[0]));
  return zeros;
}

/// Checks the outputs of the option `state` against its inputs. An open axis along which a run
/// grows its state, as a cache of tokens does, starts empty.
void settle_state(Model::State& model) {
  const std::vector<TensorInfo>& state = model.program.module().state;
  for (const TensorInfo& input : state) model.variables.push_back(zeros_like(input));
  TensorTypes next;
  try {
    if (!state.empty()) next = outline(model, model.entry_points[0], {}).outputs;
  } catch (const Error&) {
    return;  // Its other inputs may need larger extents. A real fault shows in the first run.
  }
  for (size_t back = 1; back <= state.size() && !next.empty(); ++back) {
    const TensorInfo& input = state[state.size() - back];
    const TensorType& given = next[next.size() - back];
    Shape& shape = model.variables[model.variables.size() - back].type.shape;
    require(given.dtype == input.dtype && given.shape.size() == shape.size(),
            "the state \"{}\" is {}{}, but its output is {}", input.name, input.dtype, shape,
            given);
    check_shape(input, given.shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (given.shape[axis] > shape[axis]) shape[axis] = 0;
    }
  }
}

}  // namespace

Model::State::State(Module module, PlanOptions options, int thread_count)
    : program(std::move(module), std::move(options)),
      threads(thread_count),
      entry_points(program.module().entry_points),
      variables(initial_variables(program)) {
  settle_state(*this);
  // Where the file gives all shapes, its faults show at load, and the first run is ready.
  EntryPoint& entry = entry_points[0];
  if (std::ranges::any_of(entry.inputs, lacks_an_extent)) return;
  const TensorTypes outputs = outputs_at_declared_shapes(*this, entry);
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

const std::vector<TensorInfo>& Model::optional_inputs() const {
  return state_->program.module().info.optional_inputs;
}

std::vector<PlanStep> Model::plan(const std::map<std::string, Shape>& shapes,
                                  std::string_view signature) const try {
  const BudgetScope scope(state_->budget);
  return outline(*state_, state_->entry_point(signature), shapes).steps;
} catch (const std::bad_alloc&) {
  fail("out of memory");
}

std::optional<std::vector<Shape>> Model::output_shapes(const std::map<std::string, Shape>& shapes,
                                                       std::string_view signature) const try {
  const BudgetScope scope(state_->budget);
  const EntryPoint& entry = state_->entry_point(signature);
  const TensorTypes types = outline(*state_, entry, shapes).outputs;
  if (types.size() < entry.outputs.size()) return std::nullopt;
  std::vector<Shape> result;
  for (const TensorType& type : std::span(types).first(entry.outputs.size()))
    result.push_back(type.shape);
  return result;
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
  const bool is_whole = files.size() == 1 && files[0]->attachments().empty();
  return is_whole ? files[0]->bytes() : std::span<const std::byte>();
}

}  // namespace fuselet
