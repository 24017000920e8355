#include "runtime/program.h"

#include <algorithm>

#include "base/float_mode.h"
#include "base/forks.h"
#include "graph/verifier.h"

namespace fuselet {
namespace {

constexpr size_t most_plans_per_segment = 32;
/// A loop that slices by its counter needs a plan for each iteration, and meets them in the worst
/// order for a cache that is too small. So there, short functions keep more.
constexpr size_t most_planned_statements_in_a_loop = 32'768;
constexpr size_t most_plans_in_a_loop = 2048;

size_t most_plans(const Function& function, bool in_loop) {
  if (!in_loop) return most_plans_per_segment;
  return std::clamp(most_planned_statements_in_a_loop / function.statements.size(),
                    most_plans_per_segment, most_plans_in_a_loop);
}

std::vector<size_t> find_last_uses(const Function& function) {
  std::vector<size_t> last_uses(function.symbols.size());
  const auto use = [&](const std::vector<SymbolId>& symbols, size_t position) {
    for (const SymbolId symbol : symbols) {
      // Only the functions that can be called have been verified.
      if (symbol >= 0 && symbol < std::ssize(last_uses)) last_uses[symbol] = position;
    }
  };
  for (size_t i = 0; i < function.statements.size(); ++i) use(function.statements[i].inputs, i);
  use(function.outputs, function.statements.size());
  return last_uses;
}

}  // namespace

Program::Program(Module module, PlanOptions options)
    : module_(std::move(module)), options_(std::move(options)) {
  verify(module_);
  for (const Function& function : module_.functions) last_uses_.push_back(find_last_uses(function));
}

std::shared_ptr<const Segment> Program::segment(size_t function, size_t begin,
                                                std::span<const Slot> slots, bool in_loop) const {
  const auto no_fork = delay_forks();
  const std::lock_guard lock(mutex_);
  const FloatMode mode(false);
  auto& cached = segments_[{function, begin}];
  const auto found =
      std::ranges::find_if(cached, [&](const auto& segment) { return segment->fits(slots); });
  if (found != cached.end()) {
    std::rotate(cached.begin(), found, found + 1);
    return cached.front();
  }

  auto segment = std::make_shared<Segment>();
  GraphPtr graph =
      trace(module_, module_.functions[function], last_uses_[function], begin, slots, *segment);
  // A trace without elements that stops at once says nothing about a run with them.
  const auto lacks_elements = [&](SymbolId symbol) { return slots[symbol].data == nullptr; };
  if (segment->end == begin && std::ranges::any_of(segment->inputs, lacks_elements)) return segment;
  segment->plan = Plan(std::move(graph), options_, weights_);
  if (begin == 0 && cached.empty()) {
    for (const FilePtr& file : module_.files) file->release(file->bytes());
  }
  if (cached.size() >= most_plans(module_.functions[function], in_loop)) cached.pop_back();
  return *cached.insert(cached.begin(), std::move(segment));
}

std::vector<Slot> Program::initial_slots(size_t function) const {
  std::vector<Slot> slots;
  for (const Symbol& symbol : module_.functions[function].symbols) {
    slots.push_back({.type = &symbol.type, .constant = symbol.constant});
  }
  return slots;
}

Program::Outline Program::outline(size_t index, const Types& inputs) const {
  const Function& function = module_.functions[index];
  std::vector<Slot> slots = initial_slots(index);
  for (size_t i = 0; i < inputs.size(); ++i) slots[function.inputs[i]].type = &inputs[i];

  Outline outline;
  std::vector<std::shared_ptr<const Segment>> held;
  for (size_t position = 0; position < function.statements.size(); position = held.back()->end) {
    const Segment& next = *held.emplace_back(segment(index, position, slots));
    if (next.end == position) {
      PlanStep rest{.backend = std::string(options_.backends[0]->name()),
                    .kernel = "planned during the run, from the values computed so far"};
      for (size_t i = position; i < function.statements.size(); ++i) {
        rest.nodes.push_back(function.statements[i].label);
      }
      outline.steps.push_back(std::move(rest));
      return outline;
    }
    next.plan.describe(outline.steps);
    for (const Segment::Result& result : next.results) {
      slots[result.symbol] = {.type = &result.type, .constant = result.constant};
    }
  }
  for (const SymbolId output : function.outputs) outline.outputs.push_back(*slots[output].type);
  return outline;
}

}  // namespace fuselet
