#include "runtime/executor.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/float_mode.h"
#include "base/turn.h"

namespace fuselet {
namespace {

/// A loop may make a new plan in each iteration, and the history must not hold on to them all.
constexpr size_t longest_history = 256;

template <class Wide>
Wide only_element(const Slot& slot, std::string_view what) {
  require(slot.type->size() == 1, "the {} must have one element, but is {}", what, *slot.type);
  Wide element = 0;
  read_elements(slot.type->dtype, slot.data, 1, std::span(&element, 1));
  return element;
}

bool holds(const Slot& condition) { return only_element<double>(condition, "condition") != 0; }

bool lies_in(const Buffer& buffer, const std::byte* data) {
  return std::less_equal()(buffer.data(), data) && std::less()(data, buffer.data() + buffer.size());
}

/// The axes in which two shapes of one rank differ.
AxisSet differing_axes(const Shape& a, const Shape& b) {
  AxisSet axes = 0;
  for (size_t axis = 0; a.size() == b.size() && axis < a.size(); ++axis)
    axes |= AxisSet{a[axis] != b[axis]} << axis;
  return axes;
}

/// Adds the time of `work` to `seconds`.
template <class Work>
void timed(double& seconds, const Work& work) {
  const FloatMode mode(false);
  const auto began = Watchdog::Clock::now();
  work();
  seconds += std::chrono::duration<double>(Watchdog::Clock::now() - began).count();
}

}  // namespace

void HeldTensor::assign(const Slot& from) {
  bytes.grow(from.type->bytes());
  on_device = nullptr;
  type = *from.type;
  open_axes = from.open_axes;
  if (from.data != bytes.data()) std::copy_n(from.data, type.bytes(), bytes.data());
}

Executor::Executor(const Program& program, int threads)
    : program_(program), workspace_(threads), frames_(program.module().functions.size()) {}

Executor::Frame& Executor::frame_of(size_t function) {
  Frame& frame = frames_[function];
  if (frame.slots.empty()) {
    frame.storage.resize(program_.module().functions[function].locals.size());
    frame.segments.resize(program_.module().functions[function].statements.size());
    frame.slots = program_.initial_slots(function);
  }
  return frame;
}

std::span<const Slot> Executor::run(size_t function, std::span<const Slot> arguments,
                                    const Targets* targets, std::span<const HeldTensor> variables,
                                    std::span<const Override> overrides) {
  preparation_ = {};
  // The caller may feed an earlier output back in.
  const auto is_fed = [&](const Buffer& buffer) {
    const auto is_inside = [&](const Slot& given) { return lies_in(buffer, given.data); };
    return std::ranges::any_of(arguments, is_inside) ||
           std::ranges::any_of(overrides, is_inside, &Override::slot);
  };
  arguments_.assign(arguments.begin(), arguments.end());
  for (const HeldTensor& variable : variables)
    arguments_.emplace_back(variable.slot()).is_disposable = !is_fed(variable.bytes);
  workspace_.watchdog.start();
  history_.clear();
  loop_depth_ = 0;
  if (workspace_.profile) workspace_.profile->clear();
  Frame& frame = frame_of(function);
  const std::vector<LocalId>& outputs = program_.module().functions[function].outputs;
  const std::vector<Local>& locals = program_.module().functions[function].locals;
  const auto use_callers_memory = [&](bool set) {
    for (const auto& [id, slot] : overrides)
      frame.slots[id] =
          set ? slot : Slot{.type = &locals[id].type, .constant = locals[id].constant};
    targets_ = set ? targets : nullptr;
    for (size_t i = 0; targets != nullptr && i < outputs.size() - variables.size(); ++i)
      frame.storage[outputs[i]].result = set ? std::optional(i) : std::nullopt;
  };
  for (const LocalId output : outputs) {
    Storage& storage = frame.storage[output];
    for (std::shared_ptr<Buffer>& taken : storage.taken) {
      if (storage.held.bytes.data() != nullptr || taken.use_count() != 1) continue;
      // Dropping a copy orders this after the last use by whichever thread had it.
      const std::shared_ptr<Buffer> last = std::exchange(taken, nullptr);
      std::shared_ptr<Buffer>(last).reset();
      storage.held.bytes = std::move(*last);
    }
    if (is_fed(storage.held.bytes)) std::swap(storage.held.bytes, storage.spare);
  }
  use_callers_memory(true);
  try {
    call(function, arguments_);
    // An input that is passed through must not stay in the caller's memory, nor extents in a
    // segment.
    for (size_t i = 0; i < outputs.size() - variables.size(); ++i) {
      const std::vector<LocalId>& inputs = program_.module().functions[function].inputs;
      if (std::ranges::count(inputs, outputs[i]) == 0 && !locals[outputs[i]].is_default &&
          !frame.results[i].holds_extents)
        continue;
      HeldTensor& held = frame.storage[outputs[i]].held;
      held.assign(with_data(frame, outputs[i]));
      frame.results[i] = held.slot();
    }
  } catch (...) {
    use_callers_memory(false);
    throw;
  }
  use_callers_memory(false);
  return frame.results;
}

void Executor::commit(size_t function, std::span<HeldTensor> variables) {
  if (variables.empty()) return undo_.clear();
  const auto no_fork = delay_forks();
  carry(function, frames_[function].results.size() - variables.size(), variables);
  undo_.clear();
}

/// Makes the function's latest results from `first` on the new `values`. A result that a step wrote
/// trades buffers with its value, and one that lies in its value already stays there.
void Executor::carry(size_t function, size_t first, std::span<HeldTensor> values) {
  Frame& frame = frames_[function];
  frame.waiting.resize(std::max(frame.waiting.size(), values.size()));
  const auto stays = [&](size_t i) {
    const Slot& result = frame.results[first + i];
    return result.resident ? result.resident.memory == values[i].on_device.get()
                           : result.data == values[i].bytes.data();
  };
  for (size_t i = 0; i < values.size(); ++i) {
    if (frame.results[first + i].resident && !stays(i))
      frame.results[first + i] =
          with_data(frame, program_.module().functions[function].outputs[first + i]);
  }
  // In two stages, as one's new value may be another's old one.
  for (size_t i = 0; i < values.size(); ++i) {
    Slot result = frame.results[first + i];
    result.open_axes |=
        values[i].open_axes | differing_axes(values[i].type.shape, result.type->shape);
    Buffer& written =
        frame.storage[program_.module().functions[function].outputs[first + i]].held.bytes;
    HeldTensor& waiting = frame.waiting[i];
    if (!stays(i) && result.data != written.data()) {
      waiting.assign(result);
      continue;
    }
    if (!stays(i)) std::swap(waiting.bytes, written);
    waiting.type = *result.type;
    waiting.open_axes = result.open_axes;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    HeldTensor& waiting = frame.waiting[i];
    if (!stays(i)) {
      std::swap(values[i].bytes, waiting.bytes);
      values[i].on_device = nullptr;
    }
    std::swap(values[i].type, waiting.type);
    values[i].open_axes = waiting.open_axes;
    // The step's next result goes to the buffer that is now free, so two are enough.
    Buffer& written =
        frame.storage[program_.module().functions[function].outputs[first + i]].held.bytes;
    if (written.data() == nullptr) std::swap(written, waiting.bytes);
  }
}

std::shared_ptr<void> Executor::take_result(size_t function, size_t index, const void* data) {
  const std::vector<LocalId>& outputs = program_.module().functions[function].outputs;
  if (index >= outputs.size()) return nullptr;
  Storage& storage = frame_of(function).storage[outputs[index]];
  if (storage.held.bytes.data() != data) return nullptr;
  auto& [older, newer] = storage.taken;
  if (older && newer) older->leave_budget();
  if (newer) older = std::move(newer);
  newer = std::make_shared<Buffer>(std::move(storage.held.bytes));
  return {newer, newer->data()};
}

void Executor::set_profiling(bool on) {
  workspace_.profile = on ? std::optional(Profile{}) : std::nullopt;
}

std::vector<PlanStep> Executor::steps() const {
  std::vector<PlanStep> steps;
  const Profile* profile = workspace_.profile ? &*workspace_.profile : nullptr;
  for (const auto& segment : history_) segment->describe(steps, profile);
  return steps;
}

Preparation Executor::preparation() const {
  Preparation result = preparation_;
  for (const auto& bound : history_) {
    if (!bound->segment().family) continue;
    for (std::string& pin : bound->segment().family->pins()) {
      if (std::ranges::count(result.pins, pin) == 0) result.pins.push_back(std::move(pin));
    }
  }
  return result;
}

const std::shared_ptr<BoundSegment>& Executor::segment_at(size_t function, size_t position,
                                                          Frame& frame) {
  std::vector<std::shared_ptr<BoundSegment>>& known = frame.segments[position];
  auto fit = BoundSegment::Fit::no;
  const auto found = std::ranges::find_if(known, [&](const auto& segment) {
    return (fit = segment->fits(frame.slots)) != BoundSegment::Fit::no;
  });
  if (found != known.end()) {
    std::rotate(known.begin(), found, found + 1);
  } else {
    std::shared_ptr<BoundSegment> segment;
    timed(preparation_.planning_seconds, [&] {
      segment = program_.find(function, position, frame.slots);
      if (segment) return;
      segment = program_.plan(function, position, frame.slots, &workspace_.watchdog);
      if (segment->segment().end > position) ++preparation_.plans;
    });
    fit = segment->fits(frame.slots);
    if (fit == BoundSegment::Fit::no) throw std::logic_error("a plan does not fit its own shapes");
    if (known.size() == Program::most_segments) known.pop_back();
    known.insert(known.begin(), std::move(segment));
  }
  if (fit == BoundSegment::Fit::after_binding) {
    ++preparation_.bindings;
    timed(preparation_.binding_seconds, [&] { known[0]->bind(); });
  }
  return known[0];
}

std::span<const Slot> Executor::call(size_t index, std::span<const Slot> arguments) {
  const Function& function = program_.module().functions[index];
  Frame& frame = frame_of(index);
  for (size_t i = 0; i < arguments.size(); ++i) {
    frame.slots[function.inputs[i]] = arguments[i];
    if (arguments[i].resident && frame.storage[function.inputs[i]].is_needed_on_host)
      fetch(frame, function.inputs[i]);
  }
  for (size_t position = 0; position < function.statements.size();) {
    const std::shared_ptr<BoundSegment>& segment = segment_at(index, position, frame);
    if (segment->segment().end > position) {
      if (history_.size() < longest_history &&
          std::ranges::find(history_, segment) == history_.end()) {
        history_.push_back(segment);
      }
      run_segment(*segment, frame);
      position = segment->segment().end;
      continue;
    }
    // The statement may have stopped only for want of elements that lie on the device.
    const Statement& statement = function.statements[position];
    bool has_fetched = false;
    for (const LocalId input : statement.inputs) {
      if (input != no_local && fetch(frame, input))
        frame.storage[input].is_needed_on_host = has_fetched = true;
    }
    if (has_fetched) {
      frame.segments[position].erase(frame.segments[position].begin());
      continue;
    }
    ++position;
    try {
      run_control(statement, frame);
    } catch (const Error& error) {
      fail("{}: {}", statement.label, error.what());
    }
  }
  frame.results.clear();
  for (const LocalId output : function.outputs)
    frame.results.push_back(with_constant(frame, output));
  return frame.results;
}

void Executor::run_segment(const BoundSegment& bound, Frame& frame) {
  const Segment& segment = bound.segment();
  inputs_.clear();
  outputs_.clear();
  residents_.clear();
  const bool has_device = program_.device() != nullptr;
  for (const LocalId input : segment.inputs) {
    if (has_device && !bound.plan().keeps_on_device(inputs_.size())) fetch(frame, input);
    inputs_.push_back(frame.slots[input].data);
    if (has_device) residents_.push_back(frame.slots[input].resident);
  }
  for (size_t i = 0; const Segment::Result& result : segment.results) {
    Slot& slot = frame.slots[result.local] = bound.result(i++);
    if (slot.constant || slot.holds_extents) continue;
    if (const std::optional<size_t> input = bound.plan().input_that_becomes(outputs_.size())) {
      slot.data = inputs_[*input];
      slot.is_disposable = true;
      outputs_.push_back(nullptr);
      if (has_device) slot.resident = residents_.emplace_back(Resident(residents_[*input]));
      continue;
    }
    Storage& storage = frame.storage[result.local];
    const auto [target, on_device] =
        storage.result ? (*targets_)(*storage.result, *slot.type) : ResultMemory{};
    if (on_device != nullptr && !storage.is_needed_on_host &&
        bound.plan().keeps_on_device(residents_.size()))
      slot.resident = {on_device};
    if (has_device) residents_.push_back(slot.resident);
    if (target == nullptr && !slot.resident) storage.held.bytes.grow(slot.type->bytes());
    slot.data = outputs_.emplace_back(
        target != nullptr || slot.resident ? target : storage.held.bytes.data());
  }
  // A loop updates its own copies, which nothing needs after a failure.
  bound.plan().run(inputs_, outputs_, workspace_, loop_depth_ == 0 ? &undo_ : nullptr, residents_);
}

void Executor::run_control(const Statement& statement, Frame& frame) {
  require(!std::holds_alternative<Lowering>(statement.action),
          "it needs the elements of an operand, and they cannot be computed in advance");
  if (const auto* loop = std::get_if<Loop>(&statement.action))
    return run_loop(statement, *loop, frame);

  const auto* branch = std::get_if<If>(&statement.action);
  size_t callee = 0;
  if (branch != nullptr) {
    callee = holds(with_data(frame, statement.inputs[0])) ? branch->then_function
                                                          : branch->else_function;
  } else {
    callee = std::get<Call>(statement.action).function;
  }
  frame.arguments.clear();
  for (const LocalId input : std::span(statement.inputs).subspan(branch != nullptr ? 1 : 0)) {
    frame.arguments.emplace_back(frame.slots[input]).is_disposable = false;
  }
  const std::span<const Slot> results = call(callee, frame.arguments);
  for (size_t i = 0; i < results.size(); ++i) assign(frame, statement.outputs[i], results[i]);
}

void Executor::run_loop(const Statement& statement, const Loop& loop, Frame& frame) {
  static const TensorType iteration_type{DataType::int64};
  static const TensorType condition_type{DataType::boolean};
  const std::vector<LocalId>& inputs = statement.inputs;
  const int64_t trips = inputs[0] == no_local
                            ? std::numeric_limits<int64_t>::max()
                            : only_element<int64_t>(with_data(frame, inputs[0]), "trip count");
  bool goes_on = inputs[1] == no_local || holds(with_data(frame, inputs[1]));
  int64_t iteration = 0;

  std::vector<Slot>& arguments = frame.arguments;
  arguments = {{&iteration_type, reinterpret_cast<const std::byte*>(&iteration)},
               {&condition_type, reinterpret_cast<const std::byte*>(&goes_on)}};
  frame.carried.resize(std::max(frame.carried.size(), loop.carried));
  const std::span carried = std::span(frame.carried).first(loop.carried);
  for (size_t i = 2; i < inputs.size(); ++i) {
    arguments.emplace_back(frame.slots[inputs[i]]).is_disposable = false;
    if (i < 2 + loop.carried) carried[i - 2].assign(with_data(frame, inputs[i]));
  }
  const size_t stacked = loop.empty_stacks.size();
  frame.stack_types.resize(std::max(frame.stack_types.size(), stacked));
  frame.stacks.resize(std::max(frame.stacks.size(), stacked));
  for (auto& stack : frame.stacks) stack.clear();
  const auto stack_type = [&](size_t i) -> TensorType& { return frame.stack_types[i]; };
  const auto stacked_axes = [&](size_t i) {
    const bool counts_vary =
        inputs[0] == no_local || inputs[1] != no_local || !frame.slots[inputs[0]].constant;
    return frames_[loop.body].results[1 + loop.carried + i].open_axes << 1 | AxisSet{counts_vary};
  };
  ++loop_depth_;
  for (const auto began = Watchdog::Clock::now(); iteration < trips && goes_on; ++iteration) {
    workspace_.watchdog.check_loop(began);
    for (size_t i = 0; i < loop.carried; ++i)
      (arguments[2 + i] = carried[i].slot()).is_disposable = true;
    const TurnScope turn(iteration);
    const std::span<const Slot> results = call(loop.body, arguments);
    for (size_t i = 0; i < stacked; ++i) {
      const TensorType& type = *results[1 + loop.carried + i].type;
      if (iteration == 0) stack_type(i) = type;
      require(type.dtype == stack_type(i).dtype && type.shape == stack_type(i).shape,
              "iteration {} gives {}, which cannot be stacked on {}", iteration, type,
              stack_type(i));
      require_memory(2 * (std::ssize(frame.stacks[i]) + type.bytes()));
      const std::byte* data = results[1 + loop.carried + i].data;
      frame.stacks[i].insert(frame.stacks[i].end(), data, data + type.bytes());
    }
    // The condition may lie in a carried value.
    const bool will_go_on = holds(results[0]);
    carry(loop.body, 1, carried);
    goes_on = will_go_on;
  }
  --loop_depth_;

  for (size_t i = 0; i < loop.carried; ++i) assign(frame, statement.outputs[i], carried[i].slot());
  for (size_t i = 0; i < stacked; ++i) {
    if (iteration > 0) stack_type(i).shape.insert(stack_type(i).shape.begin(), iteration);
    assign(frame, statement.outputs[loop.carried + i],
           {iteration > 0 ? &stack_type(i) : &loop.empty_stacks[i], frame.stacks[i].data(), nullptr,
            iteration > 0 ? stacked_axes(i) : 0});
  }
}

bool Executor::fetch(Frame& frame, LocalId local) {
  Slot& slot = frame.slots[local];
  const Resident resident = std::exchange(slot.resident, {});
  if (!resident || slot.data != nullptr) return false;
  slot.data = resident.fetch(frame.storage[local].fetched, slot.type->bytes());
  return true;
}

Slot Executor::with_data(Frame& frame, LocalId local) {
  fetch(frame, local);
  return with_constant(frame, local);
}

Slot Executor::with_constant(Frame& frame, LocalId local) {
  Slot slot = frame.slots[local];
  if (slot.constant) {
    Storage& storage = frame.storage[local];
    if (storage.constant != slot.constant) storage.constant_bytes = slot.constant->read();
    storage.constant = slot.constant;
    slot.data = storage.constant_bytes.get();
  }
  return slot;
}

void Executor::assign(Frame& frame, LocalId local, const Slot& from) {
  if (local == no_local) return;
  frame.storage[local].held.assign(from);
  frame.slots[local] = frame.storage[local].held.slot();
}

}  // namespace fuselet
