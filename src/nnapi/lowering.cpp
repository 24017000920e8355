#include "nnapi/lowering.h"

#include <algorithm>
#include <map>

#include "graph/function_builder.h"
#include "nnapi/table.h"

namespace fuselet::nnapi {
namespace {

class ModuleBuilder {
 public:
  /// Each operand is the local of its number.
  size_t add_function(const Network& network, const std::vector<bool>& omitted) {
    FunctionBuilder builder(module, network.operands.size(), 0);
    Locals locals;
    for (const OperandEntry& operand : network.operands) {
      const auto id = static_cast<LocalId>(locals.size());
      builder[id] = {text("operand {}", id), operand.value, operand.type.tensor()};
      locals.push_back(operand.lifetime == OperandEntry::omitted ? no_local : id);
    }
    const auto locals_of = [&](const Indexes& indexes) {
      Locals found;
      for (const uint32_t index : indexes) found.push_back(locals[index]);
      return found;
    };
    for (size_t i = 0; i < omitted.size(); ++i) {
      if (omitted[i]) locals[network.inputs[i]] = no_local;
    }
    for (const size_t position : network.order) {
      const OperationEntry& entry = network.operations[position];
      if (!entry.rule->is_control_flow()) {
        add_statement(builder, network, entry, locals_of(entry.inputs), locals_of(entry.outputs));
        continue;
      }
      const Locals results = add_control_flow(builder, network, entry, locals_of(entry.inputs));
      for (size_t i = 0; i < entry.outputs.size(); ++i) locals[entry.outputs[i]] = results[i];
    }
    Locals inputs = locals_of(network.inputs);
    std::erase(inputs, no_local);
    return std::move(builder).finish(inputs, locals_of(network.outputs));
  }

  Module module;

 private:
  static void add_statement(FunctionBuilder& builder, const Network& network,
                            const OperationEntry& entry, Locals inputs, Locals outputs) {
    const auto with = [&](Values (*rule)(const Operation&)) {
      return [&network, &entry, rule](Graph& graph, const Values& values) {
        return rule({network, entry, graph, values});
      };
    };
    Statement statement{entry.label, std::move(inputs), std::move(outputs), with(lower)};
    if (const auto& prelude = entry.rule->prelude; prelude.results > 0)
      builder.add_prelude(statement, prelude.results, with(prelude.lower));
    builder.add(std::move(statement));
  }

  Locals add_control_flow(FunctionBuilder& builder, const Network& network,
                          const OperationEntry& entry, const Locals& inputs) {
    const auto callee = [&](size_t which) {
      const Network* referenced = network.operands[entry.inputs[which]].referenced.get();
      if (!functions_.contains(referenced)) {
        const size_t function = add_function(*referenced, {});
        functions_[referenced] = function;
      }
      return functions_[referenced];
    };
    const bool loops = entry.rule->code == ANEURALNETWORKS_WHILE;
    const Locals arguments(inputs.begin() + (loops ? 2 : 3), inputs.end());
    require(std::ranges::count(inputs, no_local) == 0, "{}: no input can be omitted", entry.label);
    if (!loops) return builder.call(entry.label, {callee(1), callee(2)}, arguments, inputs[0]);

    // What the body only reads is passed through.
    FunctionBuilder turn(module, 0, 0);
    const Locals before = turn.add(arguments.size());
    Locals after = turn.call(entry.label, {callee(1)}, before);
    after.insert(after.end(), before.begin() + std::ssize(after), before.end());
    const size_t body = std::move(turn).finish(before, after);
    return builder.repeat(entry.label, callee(0), body, arguments);
  }

  std::map<const Network*, size_t> functions_;
};

}  // namespace

Module module_of(const Network& network, const std::vector<bool>& omitted) {
  ModuleBuilder builder;
  EntryPoint entry{.function = builder.add_function(network, omitted)};
  entry.inputs.resize(std::ranges::count(omitted, false));
  entry.outputs.resize(network.outputs.size());
  builder.module.entry_points.push_back(std::move(entry));
  return std::move(builder.module);
}

bool may_omit_inputs(const Network& network, const OperationEntry& operation) {
  return operation.rule->has_optional_inputs &&
         std::ranges::any_of(operation.inputs, [&](uint32_t input) {
           return network.operands[input].lifetime == OperandEntry::input;
         });
}

}  // namespace fuselet::nnapi
