#include "nnapi/network.h"

#include <queue>

#include "nnapi/table.h"

namespace fuselet::nnapi {
namespace {

/// Of the operations that are ready, the one that was added first comes first.
std::vector<size_t> sorted_operations(const Network& network) {
  const auto is_computed = [&](uint32_t operand) {
    const OperandEntry::Lifetime lifetime = network.operands[operand].lifetime;
    return lifetime == OperandEntry::temporary || lifetime == OperandEntry::output;
  };
  std::vector<bool> written(network.operands.size());
  for (const OperationEntry& operation : network.operations) {
    for (const uint32_t output : operation.outputs) {
      require(is_computed(output), "{} writes operand {}, which is an input or has a value",
              operation.label, output);
      require(!written[output], "{} writes operand {} a second time", operation.label, output);
      written[output] = true;
    }
  }
  for (const uint32_t output : network.outputs)
    require(written[output], "nothing writes the output operand {}", output);

  std::vector<std::vector<size_t>> readers(written.size());
  std::vector<size_t> awaited(network.operations.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < awaited.size(); ++i) {
    for (const uint32_t input : network.operations[i].inputs) {
      if (!is_computed(input)) continue;
      require(written[input], "{} reads operand {}, which has no value and which nothing writes",
              network.operations[i].label, input);
      readers[input].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) ready.push(i);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const uint32_t output : network.operations[order.back()].outputs) {
      for (const size_t reader : readers[output]) {
        if (--awaited[reader] == 0) ready.push(reader);
      }
    }
  }
  require(order.size() == awaited.size(), "the operations form a cycle");
  return order;
}

/// The first `count` operands of both lists must agree.
void check_agreement(const Network& a, std::span<const uint32_t> of_a, const Network& b,
                     std::span<const uint32_t> of_b, size_t count) {
  require(of_a.size() >= count && of_b.size() >= count, "a model has too few inputs or outputs");
  for (size_t i = 0; i < count; ++i)
    std::ignore = a.operands[of_a[i]].type.merged(b.operands[of_b[i]].type);
}

void check_control_flow(const Network& network, const OperationEntry& operation) {
  const bool loops = operation.rule->code == ANEURALNETWORKS_WHILE;
  const auto arguments = std::span(operation.inputs).subspan(loops ? 2 : 3);
  const auto callee = [&](size_t which) -> const Network& {
    const Network* referenced = network.operands[operation.inputs[which]].referenced.get();
    require(referenced != nullptr, "input {} refers to no model", which);
    require(referenced->inputs.size() == arguments.size(),
            "the model of input {} takes {} inputs, not {}", which, referenced->inputs.size(),
            arguments.size());
    check_agreement(network, arguments, *referenced, referenced->inputs, arguments.size());
    return *referenced;
  };
  const auto check_condition = [](const OperandEntry& operand) {
    require(operand.type.code == ANEURALNETWORKS_TENSOR_BOOL8 && operand.type.shape == Shape{1} &&
                operand.lifetime != OperandEntry::omitted,
            "the condition must be a TENSOR_BOOL8[1] that is not omitted");
  };
  const size_t results = operation.outputs.size();
  if (loops) {
    const Network& condition = callee(0);
    const Network& body = callee(1);
    require(condition.outputs.size() == 1, "the condition's model must have one output");
    check_condition(condition.operands[condition.outputs[0]]);
    check_agreement(body, body.inputs, body, body.outputs, body.outputs.size());
    return check_agreement(network, operation.outputs, body, body.outputs, results);
  }
  check_condition(network.operands[operation.inputs[0]]);
  for (const Network* branch : {&callee(1), &callee(2)}) {
    require(branch->outputs.size() == results, "a branch has {} outputs, not {}",
            branch->outputs.size(), results);
    check_agreement(network, operation.outputs, *branch, branch->outputs, results);
  }
}

}  // namespace

void complete(Network& network) {
  require(!network.outputs.empty(), "the model has no outputs");
  network.order = sorted_operations(network);
  for (const OperationEntry& operation : network.operations) {
    try {
      if (operation.rule->is_control_flow()) check_control_flow(network, operation);
    } catch (const Error& error) {
      fail("{}: {}", operation.label, error.what());
    }
  }
  for (size_t i = 0; i < network.operands.size(); ++i) {
    OperandEntry& operand = network.operands[i];
    require(operand.type.code != ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL ||
                !operand.type.quantization.scales.empty(),
            "operand {} lacks its scales per channel", i);
    // Android copies them here too, and programs have come to rely on that.
    if (const std::byte* bytes = std::exchange(operand.borrowed, nullptr))
      operand.value =
          Constant::copy_of({bytes, static_cast<size_t>(operand.type.tensor().bytes())});
  }
}

}  // namespace fuselet::nnapi
