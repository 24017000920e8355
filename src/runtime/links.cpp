#include "runtime/links.h"

#include <algorithm>

#include "ops/movement/view.h"

namespace fuselet {
namespace {

/// A chain of concatenations would otherwise take quadratic time.
constexpr size_t most_links = 256;

using Writers = std::vector<std::vector<size_t>>;

std::vector<size_t> writers_of_inputs(const Match& match, const Writers& writers) {
  std::vector<size_t> steps;
  for (const Port& port : match.inputs) {
    const std::vector<size_t>& more = writers[behind_reshapes(port.value).index()];
    steps.insert(steps.end(), more.begin(), more.end());
  }
  std::ranges::sort(steps);
  steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  if (steps.size() > most_links) steps.erase(steps.begin(), steps.end() - most_links);
  return steps;
}

}  // namespace

void link_steps(Partition& partition, const MemoryPlan& memory) {
  Writers writers(partition.graph->value_count());
  std::vector<Description*> steps;
  // By part, and once more for the end: how many steps come before it.
  std::vector<size_t> earlier;
  for (Partition::Part& part : partition.parts) {
    const bool is_alias = memory.is_alias[earlier.size()];
    earlier.push_back(steps.size());
    if (is_alias) {
      writers[part.match.outputs[0].value.index()] = writers_of_inputs(part.match, writers);
      continue;
    }
    for (size_t i = 0; i < part.descriptions.size(); ++i) {
      const Match& match = part.on_device ? part.kernels[i] : part.match;
      part.descriptions[i].step.follows = writers_of_inputs(match, writers);
      for (const Port& port : match.outputs) writers[port.value.index()] = {steps.size()};
      steps.push_back(&part.descriptions[i]);
    }
  }
  earlier.resize(earlier.size() + 2, steps.size());
  for (size_t tensor = 0; tensor < memory.lifetimes.size(); ++tensor) {
    const Lifetime& life = memory.lifetimes[tensor];
    const size_t first = earlier[life.first];
    if (first == steps.size()) continue;
    const size_t end = std::max(earlier[life.last + 1], first + 1);
    steps[first]->tensors.emplace_back(tensor, end - 1);
  }
}

}  // namespace fuselet
