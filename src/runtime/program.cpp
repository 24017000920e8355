#include "runtime/program.h"

#include <algorithm>

#include "base/float_mode.h"
#include "base/forks.h"
#include "graph/verifier.h"

namespace fuselet {
namespace {

std::vector<size_t> find_last_uses(const Function& function) {
  std::vector<size_t> last_uses(function.locals.size());
  const auto use = [&](const std::vector<LocalId>& locals, size_t position) {
    for (const LocalId local : locals) {
      // Only the functions that can be called have been verified.
      if (local >= 0 && local < std::ssize(last_uses)) last_uses[local] = position;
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
  if (!options_.cache.empty())
    weights_.store.emplace(options_.cache, module_.files, options_.version);
  for (const Function& function : module_.functions) last_uses_.push_back(find_last_uses(function));
}

std::shared_ptr<BoundSegment> Program::find(size_t function, size_t begin,
                                            std::span<const Slot> slots) const {
  std::shared_ptr<const Segment> segment;
  {
    const auto no_fork = delay_forks();
    const std::lock_guard lock(mutex_);
    auto& cached = segments_[{function, begin}];
    Ints sizes;
    Binding binding;
    const auto found = std::ranges::find_if(cached, [&](const auto& each) {
      return each->reads(slots, sizes) && (sizes.empty() || each->family->bind(sizes, binding));
    });
    if (found == cached.end()) return nullptr;
    std::rotate(cached.begin(), found, found + 1);
    segment = cached.front();
  }
  return std::make_shared<BoundSegment>(std::move(segment));
}

std::shared_ptr<Segment> Program::make_segment(size_t function, size_t begin,
                                               std::span<const Slot> slots, bool is_open) const {
  auto segment = std::make_shared<Segment>();
  if (is_open) segment->family = std::make_shared<ShapeFamily>();
  try {
    GraphPtr graph =
        trace(module_, module_.functions[function], last_uses_[function], begin, slots, *segment);
    segment->plan = Plan(std::move(graph), options_, weights_, segment->disposable);
  } catch (const NeedsNumbers&) {
    return make_segment(function, begin, slots, false);
  } catch (const Error&) {
    // With numbers, more folds away. That may avoid a limit, or a fallback that `strict` forbids.
    if (segment->sources.empty()) throw;
    return make_segment(function, begin, slots, false);
  }
  if (is_open) segment->family->freeze();
  for (Segment::Guard& guard : segment->guards) {
    const size_t input = std::ranges::find(segment->inputs, guard.local) - segment->inputs.begin();
    guard.is_overwritten = slots[guard.local].is_disposable && segment->plan.updates_input(input);
  }
  return segment;
}

std::shared_ptr<BoundSegment> Program::plan(size_t function, size_t begin,
                                            std::span<const Slot> slots, Watchdog* watchdog) const {
  const PlanningScope scope(watchdog);
  const FloatMode mode(false);
  const std::shared_ptr<const Segment> segment = make_segment(function, begin, slots, true);
  // A trace without elements that stops at once says nothing about a run with them.
  const auto lacks_elements = [&](LocalId local) { return slots[local].data == nullptr; };
  if (segment->end == begin && std::ranges::any_of(segment->inputs, lacks_elements))
    return std::make_shared<BoundSegment>(segment);
  // Another thread may have made the same plan meanwhile.
  if (std::shared_ptr<BoundSegment> earlier = find(function, begin, slots)) return earlier;
  std::shared_ptr<const Segment> dropped;
  bool is_first = false;
  {
    const std::lock_guard lock(mutex_);
    auto& cached = segments_[{function, begin}];
    is_first = begin == 0 && cached.empty();
    cached.insert(cached.begin(), segment);
    if (cached.size() > most_segments) {
      dropped = std::move(cached.back());
      cached.pop_back();
    }
  }
  if (is_first) {
    for (const FilePtr& file : module_.files) file->release(file->bytes());
  }
  return std::make_shared<BoundSegment>(segment);
}

std::vector<Slot> Program::initial_slots(size_t function) const {
  std::vector<Slot> slots;
  for (const Local& local : module_.functions[function].locals) {
    slots.push_back({.type = &local.type, .constant = local.constant});
  }
  return slots;
}

Program::Outline Program::outline(size_t index, std::span<const Slot> inputs) const {
  const Function& function = module_.functions[index];
  std::vector<Slot> slots = initial_slots(index);
  for (size_t i = 0; i < inputs.size(); ++i) slots[function.inputs[i]] = inputs[i];

  Outline outline;
  std::vector<std::shared_ptr<BoundSegment>> held;
  for (size_t position = 0; position < function.statements.size();
       position = held.back()->segment().end) {
    held.push_back(find(index, position, slots));
    if (!held.back()) held.back() = plan(index, position, slots, nullptr);
    BoundSegment& next = *held.back();
    if (next.fits(slots) == BoundSegment::Fit::after_binding) next.bind();
    if (next.segment().end == position) {
      PlanStep rest{.backend = std::string(options_.first().name()),
                    .kernel = "planned during the run, from the values computed so far"};
      for (size_t i = position; i < function.statements.size(); ++i) {
        rest.nodes.push_back(function.statements[i].label);
      }
      outline.steps.push_back(std::move(rest));
      return outline;
    }
    next.describe(outline.steps);
    for (size_t i = 0; const Segment::Result& result : next.segment().results)
      slots[result.local] = next.result(i++);
  }
  for (const LocalId output : function.outputs) outline.outputs.push_back(*slots[output].type);
  return outline;
}

}  // namespace fuselet
