#include "runtime/executor.h"

#include <algorithm>
#include <limits>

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

}  // namespace

void HeldTensor::assign(const Slot& from) {
  bytes.reserve(from.type->bytes());
  type = *from.type;
  if (from.data != bytes.data()) std::copy_n(from.data, type.bytes(), bytes.data());
}

Executor::Executor(const Program& program, int threads)
    : program_(program), workspace_(threads), frames_(program.module().functions.size()) {}

Executor::Frame& Executor::frame_of(size_t function) {
  Frame& frame = frames_[function];
  if (frame.slots.empty()) {
    frame.storage.resize(program_.module().functions[function].symbols.size());
    frame.segments.resize(program_.module().functions[function].statements.size());
    frame.slots = program_.initial_slots(function);
  }
  return frame;
}

std::span<const Slot> Executor::run(size_t function, std::span<const Slot> arguments,
                                    std::span<const std::span<std::byte>> targets) {
  workspace_.watchdog.start();
  history_.clear();
  loop_depth_ = 0;
  if (workspace_.profile) workspace_.profile->clear();
  Frame& frame = frame_of(function);
  const std::vector<SymbolId>& outputs = program_.module().functions[function].outputs;
  const auto set_targets = [&](bool set) {
    for (size_t i = 0; i < targets.size(); ++i) {
      frame.storage[outputs[i]].target = set ? targets[i] : std::span<std::byte>{};
    }
  };
  for (const SymbolId output : outputs) {
    Storage& storage = frame.storage[output];
    const auto is_inside = [&](const Slot& argument) {
      return lies_in(storage.held.bytes, argument.data);
    };
    if (std::ranges::any_of(arguments, is_inside)) std::swap(storage.held.bytes, storage.spare);
  }
  set_targets(true);
  try {
    call(function, arguments);
  } catch (...) {
    set_targets(false);
    throw;
  }
  set_targets(false);
  // An input that is passed through must not stay in the caller's memory.
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::vector<SymbolId>& inputs = program_.module().functions[function].inputs;
    if (std::ranges::find(inputs, outputs[i]) == inputs.end()) continue;
    assign(frame, outputs[i], frame.results[i]);
    frame.results[i] = frame.slots[outputs[i]];
  }
  return frame.results;
}

void Executor::set_profiling(bool on) {
  workspace_.profile.reset();
  if (on) workspace_.profile.emplace();
}

std::vector<PlanStep> Executor::steps() const {
  std::vector<PlanStep> steps;
  for (const auto& segment : history_) segment->plan.describe(steps, &workspace_);
  return steps;
}

std::span<const Slot> Executor::call(size_t index, std::span<const Slot> arguments) {
  const Function& function = program_.module().functions[index];
  Frame& frame = frame_of(index);
  for (size_t i = 0; i < arguments.size(); ++i) frame.slots[function.inputs[i]] = arguments[i];
  for (size_t position = 0; position < function.statements.size();) {
    std::shared_ptr<const Segment>& segment = frame.segments[position];
    if (!segment || !segment->fits(frame.slots))
      segment = program_.segment(index, position, frame.slots, loop_depth_ > 0);
    if (segment->end > position) {
      if (history_.size() < longest_history &&
          std::ranges::find(history_, segment) == history_.end()) {
        history_.push_back(segment);
      }
      run_segment(*segment, frame);
      position = segment->end;
      continue;
    }
    const Statement& statement = function.statements[position++];
    try {
      run_control(statement, frame);
    } catch (const Error& error) {
      fail("{}: {}", statement.label, error.what());
    }
  }
  frame.results.clear();
  for (const SymbolId output : function.outputs) frame.results.push_back(with_data(frame, output));
  return frame.results;
}

void Executor::run_segment(const Segment& segment, Frame& frame) {
  inputs_.clear();
  outputs_.clear();
  for (const SymbolId input : segment.inputs) inputs_.push_back(frame.slots[input].data);
  for (const Segment::Result& result : segment.results) {
    Slot& slot = frame.slots[result.symbol] = {.type = &result.type, .constant = result.constant};
    if (result.constant) continue;
    Storage& storage = frame.storage[result.symbol];
    const bool has_target = std::ssize(storage.target) >= std::max<int64_t>(result.type.bytes(), 1);
    if (!has_target) storage.held.bytes.reserve(result.type.bytes());
    slot.data =
        outputs_.emplace_back(has_target ? storage.target.data() : storage.held.bytes.data());
  }
  segment.plan.run(inputs_, outputs_, workspace_);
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
  for (const SymbolId input : std::span(statement.inputs).subspan(branch != nullptr ? 1 : 0)) {
    frame.arguments.push_back(frame.slots[input]);
  }
  const std::span<const Slot> results = call(callee, frame.arguments);
  for (size_t i = 0; i < results.size(); ++i) assign(frame, statement.outputs[i], results[i]);
}

void Executor::run_loop(const Statement& statement, const Loop& loop, Frame& frame) {
  static const TensorType iteration_type{DataType::int64};
  static const TensorType condition_type{DataType::boolean};
  const std::vector<SymbolId>& inputs = statement.inputs;
  const int64_t trips = inputs[0] == no_symbol
                            ? std::numeric_limits<int64_t>::max()
                            : only_element<int64_t>(with_data(frame, inputs[0]), "trip count");
  bool goes_on = inputs[1] == no_symbol || holds(with_data(frame, inputs[1]));
  int64_t iteration = 0;

  std::vector<Slot>& arguments = frame.arguments;
  arguments = {{&iteration_type, reinterpret_cast<const std::byte*>(&iteration)},
               {&condition_type, reinterpret_cast<const std::byte*>(&goes_on)}};
  for (size_t i = 2; i < inputs.size(); ++i) {
    arguments.push_back(frame.slots[inputs[i]]);
    if (i >= 2 + loop.carried) continue;
    // As data, a carried value needs no plan of its own for the first iteration.
    arguments.back() = with_data(frame, inputs[i]);
    arguments.back().constant = nullptr;
  }
  const size_t stacked = loop.empty_stacks.size();
  frame.carried.resize(std::max(frame.carried.size(), 2 * loop.carried + stacked));
  frame.stacks.resize(std::max(frame.stacks.size(), stacked));
  for (auto& stack : frame.stacks) stack.clear();
  const auto stack_type = [&](size_t i) -> TensorType& {
    return frame.carried[2 * loop.carried + i].type;
  };

  ++loop_depth_;
  for (const auto began = Watchdog::Clock::now(); iteration < trips && goes_on; ++iteration) {
    workspace_.watchdog.check_loop(began);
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
    for (size_t i = 0; i < loop.carried; ++i) {
      HeldTensor& next = frame.carried[2 * i + iteration % 2];
      next.assign(results[1 + i]);
      arguments[2 + i] = next.slot();
    }
    goes_on = holds(results[0]);
  }
  --loop_depth_;

  for (size_t i = 0; i < loop.carried; ++i) assign(frame, statement.outputs[i], arguments[2 + i]);
  for (size_t i = 0; i < stacked; ++i) {
    if (iteration > 0) stack_type(i).shape.insert(stack_type(i).shape.begin(), iteration);
    assign(frame, statement.outputs[loop.carried + i],
           {iteration > 0 ? &stack_type(i) : &loop.empty_stacks[i], frame.stacks[i].data()});
  }
}

Slot Executor::with_data(Frame& frame, SymbolId symbol) {
  Slot slot = frame.slots[symbol];
  if (slot.constant) {
    Storage& storage = frame.storage[symbol];
    if (storage.constant != slot.constant) storage.constant_bytes = slot.constant->read();
    storage.constant = slot.constant;
    slot.data = storage.constant_bytes.get();
  }
  return slot;
}

void Executor::assign(Frame& frame, SymbolId symbol, const Slot& from) {
  if (symbol == no_symbol) return;
  frame.storage[symbol].held.assign(from);
  frame.slots[symbol] = frame.storage[symbol].held.slot();
}

}  // namespace fuselet
