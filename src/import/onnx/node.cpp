#include "import/onnx/node.h"

#include <algorithm>
#include <array>

#include "import/onnx/tensor.h"

namespace fuselet::onnx {

const Values& Node::inputs() const {
  read_inputs_.assign(inputs_.size(), true);
  return inputs_;
}

Value Node::operator[](size_t input) const {
  if (input >= inputs_.size()) return {};
  read_inputs_[input] = true;
  return inputs_[input];
}

const AttributeMessage* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(message_.attributes, name, &AttributeMessage::name);
  return found == message_.attributes.end() ? nullptr : &*found;
}

const AttributeMessage& Node::attribute(std::string_view name, AttributeType type) const {
  constexpr std::array kinds{
      "",        "a float",          "an integer",         "a string",         "a tensor",
      "a graph", "a list of floats", "a list of integers", "a list of strings"};
  const AttributeMessage* found = find(name);
  if (found == nullptr) fail("the attribute {} is missing", name);
  require(found->type == type, "the attribute {} must be {}", name,
          kinds[static_cast<size_t>(type)]);
  read_attributes_[found - message_.attributes.data()] = true;
  return *found;
}

bool Node::has(std::string_view name) const { return find(name) != nullptr; }

int64_t Node::integer(std::string_view name) const {
  return attribute(name, AttributeType::integer).integer;
}

int64_t Node::integer(std::string_view name, int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}

bool Node::flag(std::string_view name, bool fallback) const {
  return has(name) ? integer(name) != 0 : fallback;
}

double Node::real(std::string_view name, double fallback) const {
  return has(name) ? attribute(name, AttributeType::real).real : static_cast<float>(fallback);
}

const Ints& Node::ints(std::string_view name) const {
  return attribute(name, AttributeType::integers).integers;
}

Ints Node::ints(std::string_view name, const Ints& fallback) const {
  return has(name) ? ints(name) : fallback;
}

const std::vector<double>& Node::reals(std::string_view name) const {
  return attribute(name, AttributeType::reals).reals;
}

const Names& Node::strings(std::string_view name) const {
  return attribute(name, AttributeType::strings).strings;
}

Value Node::tensor(std::string_view name) const {
  Local local = read_tensor(attribute(name, AttributeType::tensor).tensor, storage_);
  return graph_.add_constant(std::move(local.type), std::move(local.constant));
}

const GraphMessage& Node::subgraph(std::string_view name) const {
  const auto& graph = attribute(name, AttributeType::graph).graph;
  require(graph != nullptr, "the attribute {} is empty", name);
  return *graph;
}

std::string_view Node::string(std::string_view name) const {
  return attribute(name, AttributeType::string).string;
}

void Node::refuse_other_than(std::string_view name, int64_t supported) const {
  const int64_t given = integer(name, supported);
  require(given == supported, "{} = {} is not supported", name, given);
}

Extents Node::list(size_t input, std::string_view name) const {
  const Value operand = (*this)[input];
  require(operand || has(name), "\"{}\" is missing", name);
  if (!operand) return ints(name);
  require(is_integer(operand.dtype()), "\"{}\" must be integers, not {}", name, operand);
  return operand.elements();
}

Extents Node::list(size_t input, std::string_view name, const Extents& fallback) const {
  return (*this)[input] || has(name) ? list(input, name) : fallback;
}

void Node::ignore(std::initializer_list<std::string_view> attributes) const {
  for (const std::string_view name : attributes) {
    if (const AttributeMessage* found = find(name)) {
      read_attributes_[found - message_.attributes.data()] = true;
    }
  }
}

void Node::ignore_input(size_t input) const {
  if (input < inputs_.size()) read_inputs_[input] = true;
}

void Node::require_all_read() const {
  for (size_t i = 0; i < read_attributes_.size(); ++i) {
    const AttributeMessage& attribute = message_.attributes[i];
    require(read_attributes_[i] || attribute.is_annotation(),
            "the attribute {} is not supported in opset {} with these inputs and attributes",
            attribute.name, opset_);
  }
  for (size_t i = 0; i < read_inputs_.size(); ++i) {
    require(read_inputs_[i] || !inputs_[i],
            "input {} (\"{}\") is not supported in opset {} with these inputs and attributes", i,
            message_.inputs[i], opset_);
  }
}

}  // namespace fuselet::onnx
