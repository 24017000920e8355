#include <algorithm>
#include <new>

#include "api/device_tensors.h"
#include "api/state.h"
#include "base/forks.h"

namespace fuselet {
namespace {

using Run = Session::State::Run;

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

/// Copies the part of a tensor from `axis` on, whose last `run` bytes at axis `dense` have no gaps.
std::byte* gather_strided(const TensorView& given, size_t axis, size_t dense, int64_t run,
                          const std::byte* from, std::byte* to) {
  if (axis == dense) return std::copy_n(from, run, to);
  for (int64_t i = 0; i < given.shape[axis]; ++i)
    to = gather_strided(given, axis + 1, dense, run, from + i * given.strides[axis], to);
  return to;
}

/// The input's own memory if it is dense, or else a copy in `room`.
const std::byte* dense_data(const TensorView& given, const std::string& name, Buffer& room) {
  const auto* data = static_cast<const std::byte*>(given.data);
  if (given.strides.empty()) return data;
  require(given.strides.size() == given.shape.size(), "input \"{}\" has {} axes, but {} strides",
          name, given.shape.size(), given.strides.size());
  size_t dense = given.shape.size();
  auto run = static_cast<int64_t>(size_of(given.dtype));
  while (dense > 0 && (given.strides[dense - 1] == run || given.shape[dense - 1] == 1))
    run *= given.shape[--dense];
  if (dense == 0) return data;
  room.grow(byte_count(given.dtype, given.shape));
  gather_strided(given, 0, dense, run, data, room.data());
  return room.data();
}

/// `type` and `room` must outlive the slot.
Slot slot_of(const Model::State& model, const TensorView& given, const TensorInfo& input,
             TensorType& type, Buffer& room) {
  require(given.frame == nullptr,
          "input \"{}\" is a frame, but the option `frames` does not name it", input.name);
  require(given.dtype == input.dtype, "input \"{}\" is {}, but the model expects {}", input.name,
          given.dtype, input.dtype);
  check_shape(input, given.shape);
  const bool empty = byte_count(given.dtype, given.shape) == 0;
  require(given.data != nullptr || given.device_buffer || empty, "input \"{}\" has no data",
          input.name);
  check_alignment(given.data, given.dtype, input.name);
  type.dtype = given.dtype;
  type.shape = given.shape;
  type.quantization = input.quantization;
  if (given.device_buffer && !empty) {
    check_buffer(model, given.device_buffer, input.name);
    require(given.strides.empty() && std::cmp_less_equal(type.bytes(), given.device_buffer.size()),
            "input \"{}\" {} must lie densely within its buffer of {} bytes", input.name, type,
            given.device_buffer.size());
    return {.type = &type,
            .open_axes = open_axes_of(input),
            .resident = {given.device_buffer.memory().get()}};
  }
  // The runtime takes a null pointer for elements that are not known.
  return {&type,
          empty ? reinterpret_cast<const std::byte*>(&type) : dense_data(given, input.name, room),
          nullptr, open_axes_of(input)};
}

void bind_inputs(Run& run, const Model::State& model, const EntryPoint& entry,
                 std::span<const TensorView> inputs) {
  const std::vector<TensorInfo>& optional = model.program.module().info.optional_inputs;
  run.input_types.resize(std::max(run.input_types.size(), inputs.size()));
  run.gathered.resize(run.input_types.size());
  run.frames.resize(std::max(run.frames.size(), entry.frames.size()));
  run.arguments.assign(entry.argument_count(), {});
  run.overrides.clear();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorView& given = inputs[i];
    const bool is_in_order = i < entry.inputs.size() && given.name == entry.inputs[i].name;
    const auto found =
        is_in_order ? optional.end() : std::ranges::find(optional, given.name, &TensorInfo::name);
    if (found != optional.end()) {
      const LocalId local = entry.defaults[found - optional.begin()];
      require(std::ranges::count(run.overrides, local, &Override::local) == 0,
              "input \"{}\" is given twice", given.name);
      run.overrides.push_back(
          {local, slot_of(model, given, *found, run.input_types[i], run.gathered[i])});
      continue;
    }
    const size_t position = place(given.name, i, entry.inputs, "input");
    const TensorInfo& input = entry.inputs[position];
    require(run.arguments[position].type == nullptr, "input \"{}\" is given twice", input.name);
    const auto frame = std::ranges::find(entry.frames, position, &EntryPoint::FrameInput::position);
    if (frame == entry.frames.end()) {
      run.arguments[position] = slot_of(model, given, input, run.input_types[i], run.gathered[i]);
      continue;
    }
    require(given.frame != nullptr, "input \"{}\" takes a frame, not a tensor", input.name);
    const size_t number = frame - entry.frames.begin();
    run.frames[number].bind(entry, number, given.frame, run.arguments, model.program.device());
  }
  for (size_t i = 0; i < entry.inputs.size(); ++i) {
    require(run.arguments[i].type != nullptr, "input \"{}\" is missing", entry.inputs[i].name);
  }
}

bool overlap(std::span<const std::byte> bytes, const Slot& slot) {
  return slot.data != nullptr && std::less()(bytes.data(), slot.data + slot.type->bytes()) &&
         std::less()(slot.data, bytes.data() + bytes.size());
}

int64_t inputs_within(const Run& run, std::span<const std::byte> bytes) {
  const auto overlaps = [&](const Slot& slot) { return overlap(bytes, slot); };
  return std::ranges::count_if(run.arguments, overlaps) +
         std::ranges::count_if(run.overrides, overlaps, &Override::slot);
}

void bind_outputs(Run& run, const Model::State& model, const EntryPoint& entry,
                  std::span<const OutputBuffer> buffers) {
  run.device_outputs.resize(entry.outputs.size());
  for (DeviceOutput& output : run.device_outputs) {
    output.is_wanted = false;
    output.given = output.chosen = nullptr;
  }
  for (TensorView& output : run.outputs) output.device_buffer = {};
  run.targets.assign(entry.outputs.size(), std::nullopt);
  for (size_t i = 0; i < buffers.size(); ++i) {
    const size_t position = place(buffers[i].name, i, entry.outputs, "output");
    if (buffers[i].device_buffer || buffers[i].stays_on_device) {
      check_buffer(model, buffers[i].device_buffer, entry.outputs[position].name);
      run.device_outputs[position].is_wanted = true;
      run.device_outputs[position].given = buffers[i].device_buffer.memory();
      continue;
    }
    if (buffers[i].data == nullptr) continue;
    check_alignment(buffers[i].data, entry.outputs[position].dtype, entry.outputs[position].name);
    const std::span target(static_cast<std::byte*>(buffers[i].data), buffers[i].bytes);
    run.targets[position] = target;
    const auto shared = std::ranges::find(run.arguments, target.data(), &Slot::data);
    if (shared < run.arguments.begin() + std::ssize(entry.inputs) &&
        shared->type->bytes() == std::ssize(target))
      shared->is_disposable = inputs_within(run, target) == 1;
  }
}

/// The caller's memory for an output. An allocator is asked only once.
std::span<std::byte> target_of(Run& run, const EntryPoint& entry, const OutputAllocator* allocate,
                               size_t index, const TensorType& type) {
  std::optional<std::span<std::byte>>& target = run.targets[index];
  if (target || allocate == nullptr) return target.value_or(std::span<std::byte>());
  const std::string& name = entry.outputs[index].name;
  void* data = (*allocate)(index, type.dtype, type.shape);
  require(data != nullptr || type.size() == 0, "there is no memory for output \"{}\"", name);
  check_alignment(data, type.dtype, name);
  return target.emplace(static_cast<std::byte*>(data), static_cast<size_t>(type.bytes()));
}

/// Whether an input lies in the same OpenCL buffer, which the run must then not write to early.
bool holds_an_input(const DeviceMemoryPtr& memory, std::span<const TensorView> inputs) {
  return std::ranges::any_of(inputs, [&](const TensorView& input) {
    return input.device_buffer && input.device_buffer.handle() == DeviceBuffer(memory).handle();
  });
}

/// Brings each result to the side on which the caller wants it. One that two outputs share may be
/// on the other.
void deliver_across(Run& run, const Model::State& model, const EntryPoint& entry,
                    std::span<const Slot> results) {
  run.results.assign(results.begin(), results.end());
  run.spares.resize(entry.outputs.size());
  for (size_t i = 0; i < entry.outputs.size(); ++i) {
    Slot& result = run.results[i];
    DeviceOutput& output = run.device_outputs[i];
    const DeviceMemory* wanted =
        output.is_wanted ? buffer_for(output, model, entry.outputs[i].name, *result.type).get()
                         : nullptr;
    if (result.data != nullptr || result.resident.memory == wanted) continue;
    result.data = result.resident.fetch(run.spares[i], result.type->bytes());
  }
  for (size_t i = 0; i < entry.outputs.size(); ++i) {
    Slot& result = run.results[i];
    if (!run.device_outputs[i].is_wanted || result.data == nullptr) continue;
    run.device_outputs[i].chosen->write(
        {std::exchange(result.data, nullptr), static_cast<size_t>(result.type->bytes())});
  }
}

void deliver(Run& run, const EntryPoint& entry, const OutputAllocator* allocate,
             std::span<const Slot> results) {
  run.outputs.resize(entry.outputs.size());
  run.spares.resize(entry.outputs.size());
  // Nothing is copied to the caller until all outputs are known to fit, and to be out of the way.
  for (size_t i = 0; i < entry.outputs.size(); ++i) {
    const TensorType& type = *results[i].type;
    const std::span<std::byte> target = target_of(run, entry, allocate, i, type);
    TensorView& output = run.outputs[i];
    output.name = entry.outputs[i].name;
    output.dtype = type.dtype;
    output.shape = type.shape;
    output.data = results[i].data;
    output.device_buffer = DeviceBuffer(std::move(run.device_outputs[i].chosen));
    if (target.data() == results[i].data) continue;
    require(target.data() == nullptr || std::ssize(target) >= type.bytes(),
            "output \"{}\" {} needs {} bytes, but its buffer has {}", output.name, type,
            type.bytes(), target.size());
    const std::span bytes(results[i].data, static_cast<size_t>(type.bytes()));
    if (!results[i].is_disposable || inputs_within(run, bytes) == 0) continue;
    run.spares[i].grow(type.bytes());
    std::ranges::copy(bytes, run.spares[i].data());
    output.data = run.spares[i].data();
  }
  for (size_t i = 0; i < entry.outputs.size(); ++i) {
    std::byte* target = run.targets[i].value_or(std::span<std::byte>()).data();
    const void*& data = run.outputs[i].data;
    if (target == nullptr || target == data) continue;
    std::copy_n(static_cast<const std::byte*>(data), results[i].type->bytes(), target);
    data = target;
  }
}

/// Marks the session as running. Unless the run commits, its end leaves the variables as they were.
struct Running {
  explicit Running(Session::State& session) : state(session) {
    state.running_since.store(fork_count() + 1, std::memory_order_relaxed);
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    for (FrameArguments& frame : state.run().frames) frame.release();
    state.run().executor.roll_back();
    state.running_since.store(0, std::memory_order_release);
  }

  Session::State& state;
};

std::span<const TensorView> run_session(Session::State& state, std::span<const TensorView> inputs,
                                        std::span<const OutputBuffer> outputs,
                                        const OutputAllocator* allocate,
                                        std::string_view signature) try {
  const BudgetScope scope(state.model->budget);
  const EntryPoint& entry = state.model->entry_point(signature);
  Run& run = state.run();
  const Running running(state);
  run.function = entry.function;
  bind_inputs(run, *state.model, entry, inputs);
  bind_outputs(run, *state.model, entry, outputs);
  const auto direct_target = [&](size_t index, const TensorType& type) -> ResultMemory {
    if (DeviceOutput& output = run.device_outputs[index]; output.is_wanted) {
      const DeviceMemoryPtr& memory =
          buffer_for(output, *state.model, entry.outputs[index].name, type);
      return {.on_device = holds_an_input(memory, inputs) ? nullptr : memory.get()};
    }
    const std::span<std::byte> target = target_of(run, entry, allocate, index, type);
    const bool fits = std::ssize(target) >= std::max<int64_t>(type.bytes(), 1);
    return {fits && inputs_within(run, target) == 0 ? target.data() : nullptr};
  };
  const Targets targets(direct_target);
  const std::span results =
      run.executor.run(entry.function, run.arguments, &targets, state.variables, run.overrides);
  const bool crosses =
      std::ranges::any_of(run.device_outputs, &DeviceOutput::is_wanted) ||
      std::ranges::any_of(results, [](const Slot& result) { return bool(result.resident); });
  if (crosses) deliver_across(run, *state.model, entry, results);
  deliver(run, entry, allocate, crosses ? run.results : results);
  run.executor.commit(entry.function, state.variables);
  return run.outputs;
} catch (const std::bad_alloc&) {
  fail("out of memory");
} catch (const Watchdog::Stop& stop) {
  throw Stopped(stop.reason);
}

}  // namespace

Run& Session::State::run() {
  const uint32_t since = running_since.load(std::memory_order_relaxed);
  if (since == 0 || since == fork_count() + 1) return run_;
  run_.executor.roll_back();
  Watchdog& watchdog = run_.executor.watchdog();
  const auto timeout = watchdog.timeout;
  auto should_stop = std::move(watchdog.should_stop);
  const bool is_profiling = run_.executor.is_profiling();
  // Its containers may be half grown, so they are forgotten, not freed.
  std::construct_at(&run_, *model);
  watchdog.timeout = timeout;
  watchdog.should_stop = std::move(should_stop);
  run_.executor.set_profiling(is_profiling);
  running_since = 0;
  return run_;
}

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::span<const TensorView> Session::run(std::span<const TensorView> inputs,
                                         std::span<const OutputBuffer> outputs,
                                         std::string_view signature) {
  return run_session(*state_, inputs, outputs, nullptr, signature);
}

void Session::run_into(std::span<const TensorView> inputs, const OutputAllocator& allocate,
                       std::string_view signature) {
  run_session(*state_, inputs, {}, &allocate, signature);
}

std::shared_ptr<void> Session::take_output(size_t index) {
  Run& run = state_->run();
  require(index < run.outputs.size(), "the latest run has no output {}", index);
  const void* const data = run.outputs[index].data;
  // Two outputs may be the same tensor.
  if (std::ranges::count(run.outputs, data, &TensorView::data) > 1) return nullptr;
  return run.executor.take_result(run.function, index, data);
}

void Session::set_timeout(std::chrono::duration<double> timeout) {
  require(timeout.count() >= 0, "the timeout is {} s, but must not be negative", timeout.count());
  constexpr std::chrono::duration<double> for_ever{1e9};
  state_->run().executor.watchdog().timeout =
      std::chrono::ceil<std::chrono::nanoseconds>(std::min(timeout, for_ever));
}

void Session::set_stop_condition(std::function<bool()> should_stop) {
  state_->run().executor.watchdog().should_stop = std::move(should_stop);
}

void Session::cancel() { state_->run().executor.watchdog().cancel(); }

std::vector<PlanStep> Session::plan() const { return state_->run().executor.steps(); }

Preparation Session::preparation() const { return state_->run().executor.preparation(); }

void Session::set_profiling(bool on) { state_->run().executor.set_profiling(on); }

void Session::reset() {
  const BudgetScope scope(state_->model->budget);
  const std::vector<HeldTensor>& initial = state_->model->variables;
  state_->variables.resize(initial.size());
  for (size_t i = 0; i < initial.size(); ++i) state_->variables[i].assign(initial[i].slot());
}

}  // namespace fuselet
