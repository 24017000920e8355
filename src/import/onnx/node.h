// One node of an ONNX graph, as a rule sees it. It notes which inputs and attributes the rule
// reads, so that a node is refused if any are left unread.
#pragma once

#include <initializer_list>
#include <utility>

#include "graph/graph.h"
#include "import/onnx/messages.h"
#include "import/onnx/storage.h"

namespace fuselet::onnx {

class Node {
 public:
  Node(const NodeMessage& message, int64_t opset, const Storage& storage, Graph& graph,
       const Values& inputs)
      : message_(message),
        opset_(opset),
        storage_(storage),
        graph_(graph),
        inputs_(inputs),
        read_inputs_(inputs.size()),
        read_attributes_(message.attributes.size()) {}

  /// The version that the model imports of the node's domain.
  [[nodiscard]] int64_t opset() const { return opset_; }
  [[nodiscard]] Graph& graph() const { return graph_; }
  /// Marks all inputs as read.
  [[nodiscard]] const Values& inputs() const;
  /// Null if the input is left out.
  Value operator[](size_t input) const;
  /// Counts the outputs that are left out too.
  [[nodiscard]] int64_t output_count() const { return std::ssize(message_.outputs); }
  [[nodiscard]] bool wants(size_t output) const {
    return output < message_.outputs.size() && !message_.outputs[output].empty();
  }

  // Attributes. One of another type is an error, as is a missing one that has no `fallback`.

  /// Does not mark the attribute as read.
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] int64_t integer(std::string_view name) const;
  [[nodiscard]] int64_t integer(std::string_view name, int64_t fallback) const;
  [[nodiscard]] bool flag(std::string_view name, bool fallback = false) const;
  /// The fallback is rounded to float32, as the attribute would be.
  [[nodiscard]] double real(std::string_view name, double fallback) const;
  [[nodiscard]] const Ints& ints(std::string_view name) const;
  [[nodiscard]] Ints ints(std::string_view name, const Ints& fallback) const;
  [[nodiscard]] const std::vector<double>& reals(std::string_view name) const;
  [[nodiscard]] const Names& strings(std::string_view name) const;
  [[nodiscard]] Value tensor(std::string_view name) const;
  [[nodiscard]] const GraphMessage& subgraph(std::string_view name) const;
  [[nodiscard]] std::string_view string(std::string_view name) const;

  /// What a string attribute stands for. The first option is the default; other strings are
  /// refused.
  template <class T>
  [[nodiscard]] T choice(std::string_view name,
                         std::initializer_list<std::pair<std::string_view, T>> options) const {
    if (!has(name)) return options.begin()->second;
    const std::string_view chosen = string(name);
    for (const auto& [spelling, meaning] : options) {
      if (spelling == chosen) return meaning;
    }
    fail("{} \"{}\" is not supported", name, chosen);
  }

  /// Throws unless the integer attribute is left out or is `supported`.
  void refuse_other_than(std::string_view name, int64_t supported) const;

  /// A list that older opsets give as the attribute `name`, and newer ones as an input.
  [[nodiscard]] Extents list(size_t input, std::string_view name) const;
  [[nodiscard]] Extents list(size_t input, std::string_view name, const Extents& fallback) const;

  // These mark what cannot change the result as read. A comment at each call says why it cannot.

  void ignore(std::initializer_list<std::string_view> attributes) const;
  void ignore_input(size_t input) const;

  /// Throws, with its name, if an input or an attribute has been neither read nor ignored.
  void require_all_read() const;

 private:
  [[nodiscard]] const AttributeMessage* find(std::string_view name) const;
  [[nodiscard]] const AttributeMessage& attribute(std::string_view name, AttributeType type) const;

  const NodeMessage& message_;
  int64_t opset_;
  const Storage& storage_;
  Graph& graph_;
  const Values& inputs_;
  mutable std::vector<bool> read_inputs_;
  mutable std::vector<bool> read_attributes_;
};

}  // namespace fuselet::onnx
