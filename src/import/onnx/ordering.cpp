#include "import/onnx/ordering.h"

namespace fuselet::onnx {

void sort_statements(Function& function) {
  std::vector<Statement>& statements = function.statements;
  std::vector<std::optional<size_t>> writers(function.locals.size());
  for (size_t index = 0; index < statements.size(); ++index) {
    for (const LocalId output : statements[index].outputs) {
      if (output != no_local) writers[output] = index;
    }
  }

  // A depth-first search with a stack of its own, since a chain may be as long as the graph.
  struct Visit {
    size_t statement;
    size_t next_input = 0;
  };
  std::vector<Visit> stack;
  std::vector<bool> entered(statements.size());
  const auto enter = [&](std::optional<size_t> index) {
    if (!index || entered[*index]) return;
    entered[*index] = true;
    stack.push_back({*index});
  };
  std::vector<Statement> sorted;
  sorted.reserve(statements.size());
  for (size_t root = 0; root < statements.size(); ++root) {
    for (enter(root); !stack.empty();) {
      Statement& statement = statements[stack.back().statement];
      if (stack.back().next_input == statement.inputs.size()) {
        sorted.push_back(std::move(statement));
        stack.pop_back();
      } else if (const LocalId input = statement.inputs[stack.back().next_input++];
                 input != no_local) {
        enter(writers[input]);
      }
    }
  }
  statements = std::move(sorted);
}

}  // namespace fuselet::onnx
