// The functions that define a model.
#include <sys/mman.h>

#include <cmath>

#include "base/budget.h"
#include "base/digest.h"
#include "nnapi/memory.h"
#include "nnapi/table.h"

using namespace fuselet;
using namespace fuselet::nnapi;

namespace {

Network& open_network(ANeuralNetworksModel* model) {
  require_state((*model)->state == Network::open, "the model can no longer be changed");
  return **model;
}

OperandEntry& settable(ANeuralNetworksModel* model, int32_t index) {
  OperandEntry& operand = element_at(open_network(model).operands, index, "operand");
  require(operand.lifetime != OperandEntry::input && operand.lifetime != OperandEntry::output,
          "operand {} is an input or output of the model", index);
  return operand;
}

void require_value_of(const OperandType& type, size_t length) {
  require(type.code != ANEURALNETWORKS_MODEL, "a MODEL operand takes its value from a model");
  require(type.is_known(), "{} cannot have a value, as a dimension is unknown", type);
  require(std::cmp_equal(length, type.tensor().bytes()), "{} needs {} bytes, not {}", type,
          type.tensor().bytes(), length);
}

Indexes indexes_from(const Network& network, const uint32_t* indexes, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) element_at(network.operands, indexes[i], "operand");
  return {indexes, indexes + count};
}

}  // namespace

int ANeuralNetworksModel_create(ANeuralNetworksModel** model) {
  return created(__func__, model, {}, [] { return std::make_shared<Network>(); });
}

int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model,
                                    const ANeuralNetworksOperandType* type) {
  return guarded(__func__, {{model, "model"}, {type, "type"}},
                 [&] { open_network(model).operands.push_back({OperandType(*type)}); });
}

int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index,
                                         const void* buffer, size_t length) {
  return guarded(__func__, {{model, "model"}, {buffer, "buffer", length}}, [&] {
    OperandEntry& operand = settable(model, index);
    const auto* bytes = static_cast<const std::byte*>(buffer);
    if (bytes != nullptr) require_value_of(operand.type, length);
    const bool borrows = length > ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES;
    operand = {operand.type, bytes != nullptr ? OperandEntry::constant : OperandEntry::omitted,
               bytes != nullptr && !borrows ? Constant::copy_of({bytes, length}) : nullptr,
               borrows ? bytes : nullptr};
  });
}

int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory,
                                                   size_t offset, size_t length) {
  return guarded(__func__, {{model, "model"}, {memory, "memory"}}, [&] {
    OperandEntry& operand = settable(model, index);
    require(!(*memory)->type, "memory from a descriptor cannot hold a constant");
    require_value_of(operand.type, length);
    const SharedBytes bytes(*memory, (*memory)->part(offset, length, PROT_READ));
    const auto address = reinterpret_cast<uintptr_t>(bytes.get());
    const bool aligned = address % size_of(operand.type.dtype) == 0;
    operand = {operand.type, OperandEntry::constant,
               Constant::computed(Digest().add("memory").add(address).add(length).value(), 0, [=] {
                 return aligned ? bytes : Constant::copy_of({bytes.get(), length})->read();
               })};
  });
}

int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value) {
  return guarded(__func__, {{model, "model"}, {value, "value"}}, [&] {
    OperandEntry& operand = settable(model, index);
    require_state((*value)->state == Network::finished, "the model referred to is not finished");
    require(operand.type.code == ANEURALNETWORKS_MODEL, "{} cannot refer to a model", operand.type);
    require_nesting((*value)->nesting + 1);
    operand = {operand.type, OperandEntry::subgraph, nullptr, nullptr, *value};
    (*model)->nesting = std::max((*model)->nesting, (*value)->nesting + 1);
  });
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams* channelQuant) {
  return guarded(__func__, {{model, "model"}, {channelQuant, "channelQuant"}}, [&] {
    OperandType& type = element_at(open_network(model).operands, index, "operand").type;
    const auto [axis, count, scales] = *channelQuant;
    require(type.code == ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL,
            "{} has no scales per channel", type);
    require(element_at(type.shape, axis, "dimension") == count && count > 0 && scales != nullptr,
            "dimension {} of {} must be known, and have a scale for each index", axis, type);
    for (const float scale : std::span(scales, count))
      require(scale > 0 && std::isfinite(scale), "a channel cannot have the scale {}", scale);
    type.quantization = {
        {scales, scales + count}, std::vector<int32_t>(count), static_cast<int>(axis)};
  });
}

int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model,
                                      ANeuralNetworksOperationType type, uint32_t inputCount,
                                      const uint32_t* inputs, uint32_t outputCount,
                                      const uint32_t* outputs) {
  return guarded(__func__, {{model, "model"}, {inputs, "inputs"}, {outputs, "outputs"}}, [&] {
    Network& network = open_network(model);
    const Rule& rule = rule_of(type);
    OperationEntry operation{&rule, indexes_from(network, inputs, inputCount),
                             indexes_from(network, outputs, outputCount),
                             text("operation {} ({})", network.operations.size(), rule.name)};
    check_signature(network, operation);
    network.operations.push_back(std::move(operation));
  });
}

int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t inputCount,
                                                  const uint32_t* inputs, uint32_t outputCount,
                                                  const uint32_t* outputs) {
  return guarded(__func__, {{model, "model"}, {inputs, "inputs", inputCount}, {outputs, "outputs"}},
                 [&] {
                   Network& network = open_network(model);
                   require(network.inputs.empty() && network.outputs.empty(),
                           "they have been identified already");
                   Indexes taken = indexes_from(network, inputs, inputCount);
                   Indexes given = indexes_from(network, outputs, outputCount);
                   std::vector<bool> seen(network.operands.size());
                   for (const Indexes* list : {&taken, &given}) {
                     for (const uint32_t index : *list) {
                       const OperandEntry& operand = network.operands[index];
                       require(!seen[index], "operand {} is named twice", index);
                       require(operand.lifetime == OperandEntry::temporary &&
                                   operand.type.code != ANEURALNETWORKS_MODEL,
                               "operand {} has a value, or is a model", index);
                       seen[index] = true;
                     }
                   }
                   for (const uint32_t index : taken)
                     network.operands[index].lifetime = OperandEntry::input;
                   for (const uint32_t index : given)
                     network.operands[index].lifetime = OperandEntry::output;
                   network.inputs = std::move(taken);
                   network.outputs = std::move(given);
                 });
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow) {
  return guarded(__func__, {{model, "model"}}, [&] { open_network(model).is_relaxed = allow; });
}

int ANeuralNetworksModel_finish(ANeuralNetworksModel* model) {
  return guarded(__func__, {{model, "model"}}, [&] {
    Network& network = open_network(model);
    network.state = Network::invalid;
    complete(network);
    network.state = Network::finished;
  });
}

void ANeuralNetworksModel_free(ANeuralNetworksModel* model) { delete model; }
