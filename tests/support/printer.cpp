#include "support/printer.h"

namespace fuselet {

std::string to_text(const Graph& graph) {
  std::vector<int> numbers(graph.value_count());
  int next = 0;
  const auto define = [&](const Values& values) {
    std::vector<std::string> parts;
    for (const Value value : values) {
      parts.push_back(text("%{}: {}", numbers[value.index()] = next++, value.type()));
    }
    return join(parts);
  };
  const auto use = [&](const Values& values) {
    std::vector<std::string> parts;
    for (const Value value : values) {
      if (!value) {
        parts.emplace_back("_");
      } else {
        parts.push_back(value.constant() ? to_text(value.type())
                                         : text("%{}", numbers[value.index()]));
      }
    }
    return join(parts);
  };
  std::string lines = text("inputs {}\n", define(graph.inputs()));
  for (const Node& node : graph.nodes()) {
    lines += text("{} = {}{}({})\n", define(node.outputs), node.op->name(), node.op->attributes(),
                  use(node.inputs));
  }
  return lines + text("outputs {}\n", use(graph.outputs()));
}

}  // namespace fuselet
