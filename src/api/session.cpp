#include <algorithm>
#include <new>

#include "api/state.h"

namespace fuselet {
namespace {

/// Where the `index`-th of a caller's tensors belongs.
size_t place(const std::string& name, size_t index, const std::vector<TensorInfo>& tensors,
             std::string_view kind) {
  if (index < tensors.size() && (name.empty() || name == tensors[index].name)) return index;
  require(!name.empty(), "the model has only {} {}s", tensors.size(), kind);
  return position_of(name, tensors, kind);
}

void check_alignment(const void* data, DataType dtype, const std::string& name) {
  require(is_aligned(data, dtype), "the memory of \"{}\" is not aligned as {} needs", name, dtype);
}

void bind_inputs(Session::State& state, const EntryPoint& entry,
                 std::span<const TensorView> inputs) {
  state.input_types.resize(std::max(state.input_types.size(), entry.inputs.size()));
  state.arguments.assign(entry.inputs.size(), {});
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorView& given = inputs[i];
    const size_t position = place(given.name, i, entry.inputs, "input");
    const TensorInfo& input = entry.inputs[position];
    require(state.arguments[position].type == nullptr, "input \"{}\" is given twice", input.name);
    require(given.dtype == input.dtype, "input \"{}\" is {}, but the model expects {}", input.name,
            given.dtype, input.dtype);
    check_shape(input, given.shape);
    const bool empty = byte_count(given.dtype, given.shape) == 0;
    require(given.data != nullptr || empty, "input \"{}\" has no data", input.name);
    check_alignment(given.data, given.dtype, input.name);
    TensorType& type = state.input_types[position];
    type.dtype = given.dtype;
    type.shape = given.shape;
    type.quantization = input.quantization;
    // The runtime takes a null pointer for elements that are not known.
    state.arguments[position] = {&type, static_cast<const std::byte*>(empty ? &type : given.data)};
  }
  for (size_t i = 0; i < entry.inputs.size(); ++i) {
    require(state.arguments[i].type != nullptr, "input \"{}\" is missing", entry.inputs[i].name);
  }
  for (const HeldTensor& variable : state.variables) state.arguments.push_back(variable.slot());
}

void bind_outputs(Session::State& state, const EntryPoint& entry,
                  std::span<const OutputBuffer> buffers) {
  state.targets.assign(entry.outputs.size(), {});
  for (size_t i = 0; i < buffers.size(); ++i) {
    const size_t position = place(buffers[i].name, i, entry.outputs, "output");
    if (buffers[i].data == nullptr) continue;
    check_alignment(buffers[i].data, entry.outputs[position].dtype, entry.outputs[position].name);
    state.targets[position] = {static_cast<std::byte*>(buffers[i].data), buffers[i].bytes};
  }
}

void deliver(Session::State& state, const EntryPoint& entry, std::span<const Slot> results) {
  state.outputs.resize(entry.outputs.size());
  for (size_t i = 0; i < entry.outputs.size(); ++i) {
    const TensorType& type = *results[i].type;
    const std::span<std::byte> target = state.targets[i];
    TensorView& output = state.outputs[i];
    output.name = entry.outputs[i].name;
    output.dtype = type.dtype;
    output.shape = type.shape;
    output.data = target.data() != nullptr ? target.data() : results[i].data;
    if (output.data == results[i].data) continue;
    require(std::ssize(target) >= type.bytes(),
            "output \"{}\" {} needs {} bytes, but its buffer has {}", output.name, type,
            type.bytes(), target.size());
    std::copy_n(results[i].data, type.bytes(), target.data());
  }
  // In two stages, as one variable's new value may be another's old one.
  state.new_variables.resize(state.variables.size());
  for (size_t i = 0; i < state.variables.size(); ++i) {
    state.new_variables[i].assign(results[entry.outputs.size() + i]);
  }
  state.variables.swap(state.new_variables);
}

}  // namespace

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::span<const TensorView> Session::run(std::span<const TensorView> inputs,
                                         std::span<const OutputBuffer> outputs,
                                         std::string_view signature) try {
  const BudgetScope scope(state_->model->budget);
  const EntryPoint& entry = state_->model->entry_point(signature);
  bind_inputs(*state_, entry, inputs);
  bind_outputs(*state_, entry, outputs);
  deliver(*state_, entry, state_->executor.run(entry.function, state_->arguments, state_->targets));
  return state_->outputs;
} catch (const std::bad_alloc&) {
  fail("out of memory");
} catch (const Watchdog::Stop& stop) {
  throw Stopped(stop.reason);
}

void Session::set_timeout(std::chrono::duration<double> timeout) {
  require(timeout.count() >= 0, "the timeout is {} s, but must not be negative", timeout.count());
  constexpr std::chrono::duration<double> for_ever{1e9};
  state_->executor.watchdog().timeout =
      std::chrono::ceil<std::chrono::nanoseconds>(std::min(timeout, for_ever));
}

void Session::set_stop_condition(std::function<bool()> should_stop) {
  state_->executor.watchdog().should_stop = std::move(should_stop);
}

void Session::cancel() { state_->executor.watchdog().cancel(); }

std::vector<PlanStep> Session::plan() const { return state_->executor.steps(); }

void Session::set_profiling(bool on) { state_->executor.set_profiling(on); }

void Session::reset() {
  const BudgetScope scope(state_->model->budget);
  const std::vector<HeldTensor>& initial = state_->model->variables;
  state_->variables.resize(initial.size());
  for (size_t i = 0; i < initial.size(); ++i) state_->variables[i].assign(initial[i].slot());
}

}  // namespace fuselet
