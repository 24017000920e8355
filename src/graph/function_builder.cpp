#include "graph/function_builder.h"

#include <algorithm>
#include <unordered_map>

namespace fuselet {
namespace {

Locals joined(Locals first, const Locals& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// For each output, the position of the input that it is, or else -1.
Ints passed_inputs(const Function& function) {
  std::unordered_map<LocalId, int64_t> positions;
  for (int64_t i = 0; i < std::ssize(function.inputs); ++i) positions[function.inputs[i]] = i;
  Ints passed;
  for (const LocalId output : function.outputs) {
    passed.push_back(positions.contains(output) ? positions[output] : -1);
  }
  return passed;
}

}  // namespace

FunctionBuilder::FunctionBuilder(Module& module, size_t reserved, size_t variable_count)
    : module_(module), function_{.locals = std::vector<Local>(reserved)} {
  variables = first_variables_ = add(variable_count);
}

LocalId FunctionBuilder::add(Local local) {
  function_.locals.push_back(std::move(local));
  return static_cast<LocalId>(function_.locals.size() - 1);
}

Locals FunctionBuilder::add(size_t count) {
  Locals added(count);
  for (LocalId& id : added) id = add();
  return added;
}

Locals FunctionBuilder::without_variables(Locals results) {
  const auto first = results.end() - std::ssize(variables);
  variables.assign(first, results.end());
  results.erase(first, results.end());
  return results;
}

Locals FunctionBuilder::call(const std::string& label, const std::vector<size_t>& callees,
                             Locals arguments, LocalId condition) {
  Statement statement{label, joined(std::move(arguments), variables)};
  const Ints first = passed_inputs(module_.functions[callees.front()]);
  const Ints last = passed_inputs(module_.functions[callees.back()]);
  Locals results;
  for (size_t i = 0; i < first.size(); ++i) {
    const bool is_passed = first[i] >= 0 && first[i] == last[i];
    statement.outputs.push_back(is_passed ? no_local : add());
    results.push_back(is_passed ? statement.inputs[first[i]] : statement.outputs.back());
  }
  statement.action = Call{callees.front()};
  if (callees.size() > 1) {
    statement.inputs.insert(statement.inputs.begin(), condition);
    statement.action = If{callees.front(), callees.back()};
  }
  add(std::move(statement));
  return without_variables(std::move(results));
}

Locals FunctionBuilder::repeat(const std::string& label, size_t condition, size_t body,
                               Locals arguments) {
  FunctionBuilder step(module_, 0, variables.size());
  const Locals own = step.add(arguments.size());
  const Locals before = joined(own, step.variables);
  const Locals next = step.call(label, {body}, own);
  const LocalId goes_on = step.call(label, {condition}, next)[0];
  const Locals after = joined(next, step.variables);

  Statement loop{label, {no_local, call(label, {condition}, arguments)[0]}};
  Locals results = joined(std::move(arguments), variables);
  step.function_.inputs = step.add(2);
  step.function_.outputs = {goes_on};
  for (const bool carries : {true, false}) {
    for (size_t i = 0; i < results.size(); ++i) {
      if ((before[i] != after[i]) != carries) continue;
      step.function_.inputs.push_back(before[i]);
      loop.inputs.push_back(results[i]);
      if (!carries) continue;
      step.function_.outputs.push_back(after[i]);
      loop.outputs.push_back(results[i] = add());
    }
  }
  loop.action = Loop{.body = module_.functions.size(), .carried = loop.outputs.size()};
  module_.functions.push_back(std::move(step.function_));
  add(std::move(loop));
  return without_variables(std::move(results));
}

size_t FunctionBuilder::finish(Locals inputs, Locals outputs) && {
  function_.inputs = joined(std::move(inputs), first_variables_);
  function_.outputs = joined(std::move(outputs), variables);
  module_.functions.push_back(std::move(function_));
  return module_.functions.size() - 1;
}

}  // namespace fuselet
