#include "nnapi/signature.h"

#include <algorithm>

#include "nnapi/table.h"

namespace fuselet::nnapi {
namespace {

/// The parameter of each operand.
using Assignment = std::vector<const Parameter*>;

/// Appends a parameter for each of `count` operands. Returns false if the lists cannot have that
/// many.
bool assign(const Parameters& required, const Parameters& trailing, size_t count,
            Assignment& assignment) {
  Assignment used;
  size_t least = 0;
  const auto use = [&](const Parameter& parameter) {
    used.push_back(&parameter);
    least += parameter.repeats.least;
  };
  std::ranges::for_each(required, use);
  for (const Parameter& parameter : trailing) {
    if (least < count) use(parameter);
  }
  if (least > count) return false;
  size_t spare = count - least;
  for (const Parameter* parameter : used) {
    const size_t more = parameter->repeats.is_unbounded ? std::exchange(spare, 0) : 0;
    assignment.insert(assignment.end(), parameter->repeats.least + more, parameter);
  }
  return spare == 0;
}

TypeSet allowed_types(const Parameter& parameter, int32_t main_code) {
  if (const auto* fixed = std::get_if<TypeSet>(&parameter.type)) return *fixed;
  const TypeSet main_type = TypeSet::of(main_code);
  const bool is_float = types::floats.contains(main_code);
  const TypeSet scalar =
      types::float16.contains(main_code) ? types::float16_scalar : types::float32_scalar;
  switch (std::get<types::Dependent>(parameter.type)) {
    case types::main:
    case types::main_same_scale:
      break;
    case types::float_scalar:
      return scalar;
    case types::element_scalar:
      return is_float ? scalar : types::int32_scalar;
    case types::filter:
      return is_float ? main_type : main_type | types::quant8_per_channel;
    case types::bias:
      return is_float ? main_type : types::int32;
    case types::boxes:
      return is_float ? main_type : types::quant16_unsigned;
    case types::anchors:
      return is_float ? main_type : types::quant16_symmetric;
  }
  return main_type;
}

bool has_type(const Parameter& parameter, types::Dependent type) {
  const auto* own = std::get_if<types::Dependent>(&parameter.type);
  return own != nullptr && *own == type;
}

/// An operation's inputs and then its outputs, under one index.
class OperandList {
 public:
  OperandList(const Network& network, const OperationEntry& operation)
      : network_(network), operation_(operation), inputs_(operation.inputs.size()) {}

  [[nodiscard]] bool is_input(size_t i) const { return i < inputs_; }
  [[nodiscard]] const OperandType& type(size_t i) const {
    return network_.operands[is_input(i) ? operation_.inputs[i] : operation_.outputs[i - inputs_]]
        .type;
  }
  /// The start of an error message.
  [[nodiscard]] std::string describe(size_t i) const {
    return text("{}: {} {} is {}", operation_.label, is_input(i) ? "input" : "output",
                is_input(i) ? i : i - inputs_, type(i));
  }

 private:
  const Network& network_;
  const OperationEntry& operation_;
  size_t inputs_;
};

void check_scales_and_ranks(const OperandList& operands, const Assignment& parameters,
                            size_t max_rank) {
  const auto is_main = [](const Parameter* parameter) { return has_type(*parameter, types::main); };
  const size_t first = std::ranges::find_if(parameters, is_main) - parameters.begin();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = *parameters[i];
    const OperandType& type = operands.type(i);
    if (has_type(parameter, types::main_same_scale) && is_quantized(type) &&
        type.quantization != operands.type(first).quantization)
      fail("{}, but must be quantised as input {} is", operands.describe(i), first);
    if (is_main(&parameter) && operands.is_input(i) && type.shape.size() > max_rank)
      fail("{}, but can have at most {} dimensions", operands.describe(i), max_rank);
  }
}

}  // namespace

void check_signature(const Network& network, const OperationEntry& operation) {
  const Rule& rule = *operation.rule;
  const OperandList operands(network, operation);
  // An error names the first wrong operand of the signature and main type that fit the longest.
  size_t wrong = 0;
  const Parameter* expected = nullptr;
  for (const Signature& signature : rule.signatures) {
    Assignment parameters;
    if (!assign(signature.inputs, signature.trailing_inputs, operation.inputs.size(), parameters) ||
        !assign(signature.outputs, signature.trailing_outputs, operation.outputs.size(),
                parameters))
      continue;
    for (int32_t code = 0; code <= ANEURALNETWORKS_MODEL; ++code) {
      if (!rule.main_types.contains(code)) continue;
      size_t i = 0;
      while (i < parameters.size() &&
             allowed_types(*parameters[i], code).contains(operands.type(i).code))
        ++i;
      if (i == parameters.size())
        return check_scales_and_ranks(operands, parameters, rule.max_rank);
      if (expected == nullptr || i > wrong) {
        wrong = i;
        expected = parameters[i];
      }
    }
  }
  require(expected != nullptr, "{}: it cannot have {} inputs and {} outputs", operation.label,
          operation.inputs.size(), operation.outputs.size());
  fail("{}, which it does not take as \"{}\"", operands.describe(wrong), expected->name);
}

}  // namespace fuselet::nnapi
