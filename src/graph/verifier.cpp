#include "graph/verifier.h"

#include <algorithm>
#include <stdexcept>

namespace fuselet {
namespace {

class ModuleVerifier {
 public:
  explicit ModuleVerifier(const Module& module)
      : module_(module), heights_(module.functions.size()) {}

  /// Verifies a function that is called with these counts, and returns how deep its calls nest.
  int verify_call(size_t index, size_t inputs, size_t outputs, int depth) {
    require(index < module_.functions.size(), "there is no subgraph {}", index);
    const Function& function = module_.functions[index];
    require(function.inputs.size() == inputs && function.outputs.size() == outputs,
            "subgraph {} has {} inputs and {} outputs, but is called with {} and {}", index,
            function.inputs.size(), function.outputs.size(), inputs, outputs);
    require_nesting(depth + heights_[index]);
    if (heights_[index] == 0) {
      verify_locals(function);
      int height = 0;
      for (const Statement& statement : function.statements) {
        height = std::max(height, verify_callees(statement, depth + 1));
      }
      heights_[index] = height + 1;
    }
    return heights_[index];
  }

 private:
  int verify_callees(const Statement& statement, int depth) {
    if (std::holds_alternative<Lowering>(statement.action)) return 0;
    const size_t inputs = statement.inputs.size();
    const size_t outputs = statement.outputs.size();
    const auto* loop = std::get_if<Loop>(&statement.action);
    for (size_t i = loop != nullptr ? 2 : 0; i < inputs; ++i) {
      require(statement.inputs[i] != no_local, "{}: input {} is missing", statement.label, i);
    }
    if (loop != nullptr) {
      require(inputs >= 2 + loop->carried && outputs == loop->carried + loop->empty_stacks.size(),
              "{}: its inputs and outputs do not fit its body", statement.label);
      return verify_call(loop->body, inputs, outputs + 1, depth);
    }
    if (const auto* branch = std::get_if<If>(&statement.action)) {
      require(inputs >= 1, "{}: the condition is missing", statement.label);
      return std::max(verify_call(branch->then_function, inputs - 1, outputs, depth),
                      verify_call(branch->else_function, inputs - 1, outputs, depth));
    }
    return verify_call(std::get<Call>(statement.action).function, inputs, outputs, depth);
  }

  static void verify_locals(const Function& function) {
    std::vector<bool> defined;
    defined.reserve(function.locals.size());
    for (const Local& local : function.locals) defined.push_back(local.constant != nullptr);
    const auto visit = [&](const std::vector<LocalId>& ids, bool write, std::string_view where,
                           bool optional) {
      for (const LocalId id : ids) {
        if (id == no_local && optional) continue;
        require(id >= 0 && id < std::ssize(defined), "{}: there is no tensor {}", where, id);
        require(defined[id] != write,
                write ? "{}: tensor \"{}\" is written twice"
                      : "{}: tensor \"{}\" is read, but nothing has written it",
                where, function.locals[id].name);
        defined[id] = true;
      }
    };
    visit(function.inputs, true, "the graph's inputs", false);
    for (const Statement& statement : function.statements) {
      visit(statement.inputs, false, statement.label, true);
      visit(statement.outputs, true, statement.label, true);
    }
    visit(function.outputs, false, "the graph's outputs", false);
  }

  const Module& module_;
  /// 0 until a function is verified.
  std::vector<int> heights_;
};

}  // namespace

void verify(const Module& module) {
  ModuleVerifier verifier(module);
  size_t variables = 0;
  if (module.initializer) {
    variables = module.functions.at(*module.initializer).outputs.size();
    verifier.verify_call(*module.initializer, 0, variables, 0);
  }
  variables += module.state.size();
  require(!module.entry_points.empty(), "the model has no graph");
  for (const EntryPoint& entry : module.entry_points) {
    verifier.verify_call(entry.function, entry.argument_count() + variables,
                         entry.outputs.size() + variables, 0);
  }
}

void verify(const Graph& graph) {
  std::vector<bool> defined(graph.value_count());
  const auto expect_defined = [&](Value value) {
    if (value && (&value.graph() != &graph || !(value.constant() || defined[value.index()]))) {
      throw std::logic_error(text("{} is read before it is made", value));
    }
  };
  const auto agree = [](const ValueType& type, Value value) { return same(type, value.type()); };
  for (const Value input : graph.inputs()) defined[input.index()] = true;
  for (const Node& node : graph.nodes()) {
    std::ranges::for_each(node.inputs, expect_defined);
    if (!std::ranges::equal(node.op->infer(node.inputs), node.outputs, agree)) {
      throw std::logic_error(text("the outputs of a {} are not as inferred", node.op->name()));
    }
    for (const Value output : node.outputs) defined[output.index()] = true;
  }
  std::ranges::for_each(graph.outputs(), expect_defined);
}

}  // namespace fuselet
