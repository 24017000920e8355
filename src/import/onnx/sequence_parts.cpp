#include "import/onnx/sequence_parts.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/budget.h"
#include "base/text.h"

namespace fuselet::onnx {
namespace {

constexpr auto sequence_makers = std::to_array<std::string_view>(
    {"SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert", "SplitToSequence"});
/// Their first input is a sequence.
constexpr auto sequence_readers = std::to_array<std::string_view>(
    {"ConcatFromSequence", "SequenceAt", "SequenceErase", "SequenceInsert", "SequenceLength"});
/// They take a tensor or a sequence.
constexpr auto indifferent_operators = std::to_array<std::string_view>(
    {"Identity", "Optional", "OptionalGetElement", "OptionalHasElement"});

/// For each of a list of names, whether it is a sequence's.
using Kinds = std::vector<bool>;
/// The names of the other two parts, for each sequence that a graph can see.
using Sequences = std::map<std::string_view, std::array<std::string_view, 2>>;

class Speller {
 public:
  Speller(ModelMessage& model, std::deque<std::string>& names) : names_(names) {
    for (FunctionMessage& function : model.functions)
      functions_[{function.domain, function.name, function.overload}].body = &function.body;
  }

  /// Leaves the graph's own outputs as they are.
  void spell_nodes(GraphMessage& graph, Sequences& sequences, int depth) {
    require_nesting(depth);
    for (NodeMessage& node : graph.nodes) {
      Kinds inputs;
      for (const std::string_view name : node.inputs) inputs.push_back(sequences.contains(name));
      const Kinds outputs = output_kinds(node, inputs, sequences, depth);
      for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i) {
        if (!outputs[i]) continue;
        // The parts of an output that is left out must keep their places too.
        if (node.outputs[i].empty())
          node.outputs[i] = names_.emplace_back(text("unused sequence {}", names_.size()));
        declare(node.outputs[i], sequences);
      }
      spell(node.inputs, sequences);
      spell(node.outputs, sequences);
    }
  }

 private:
  struct Callee {
    GraphMessage* body = nullptr;
    /// Those of its first call, which all others must share.
    std::optional<Kinds> outputs{};
  };

  void declare(std::string_view name, Sequences& sequences) {
    sequences[name] = {names_.emplace_back(text("{} (table)", name)),
                       names_.emplace_back(text("{} (sizes)", name))};
  }

  template <class Named>
  static void spell(std::vector<Named>& list, const Sequences& sequences) {
    if (sequences.empty()) return;
    std::vector<Named> spelled;
    for (const Named& each : list) {
      spelled.push_back(each);
      const auto found = sequences.find(name_in(each));
      if (found != sequences.end())
        spelled.insert(spelled.end(), {Named{found->second[0]}, Named{found->second[1]}});
    }
    list = std::move(spelled);
  }
  static std::string_view name_in(std::string_view name) { return name; }
  static std::string_view name_in(const ValueMessage& value) { return value.name; }

  /// Returns the kinds of its outputs.
  Kinds spell_subgraph(GraphMessage& graph, const Kinds& inputs, Sequences sequences, int depth) {
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      sequences.erase(graph.inputs[i].name);
      if (i < inputs.size() && inputs[i]) declare(graph.inputs[i].name, sequences);
    }
    spell(graph.inputs, sequences);
    spell_nodes(graph, sequences, depth + 1);
    Kinds outputs;
    for (const ValueMessage& output : graph.outputs)
      outputs.push_back(sequences.contains(output.name));
    spell(graph.outputs, sequences);
    return outputs;
  }

  Kinds spell_control_flow(NodeMessage& node, const Kinds& inputs, const Sequences& sequences,
                           int depth) {
    const bool is_loop = node.op_type == "Loop";
    std::optional<Kinds> outputs;
    for (AttributeMessage& attribute : node.attributes) {
      if (!attribute.graph) continue;
      const Kinds own =
          spell_subgraph(*attribute.graph, is_loop ? inputs : Kinds{}, sequences, depth);
      require(own == outputs.value_or(own), "{} ({}): only one branch gives a sequence", node.name,
              node.op_type);
      outputs = own;
    }
    if (!outputs || outputs->empty() || !is_loop) return outputs.value_or(Kinds{});
    // The body's first output is its condition, and the node's first two inputs are not carried.
    outputs->erase(outputs->begin());
    for (size_t i = 0; i < outputs->size(); ++i) {
      require((*outputs)[i] == (i + 2 < inputs.size() && inputs[i + 2]),
              "{} (Loop): output {} must be a sequence if, and only if, it starts as one",
              node.name, i);
    }
    return *outputs;
  }

  Kinds output_kinds(NodeMessage& node, const Kinds& inputs, const Sequences& sequences,
                     int depth) {
    if (const auto found = functions_.find({node.domain, node.op_type, node.overload});
        found != functions_.end()) {
      Callee& callee = found->second;
      if (!callee.outputs) {
        callee.outputs.emplace();
        callee.outputs = spell_subgraph(*callee.body, inputs, {}, depth);
      }
      return *callee.outputs;
    }
    if (!node.domain.empty() || node.op_type == "SequenceMap") return {};
    const auto is_among = [&](const auto& list) {
      return std::ranges::count(list, node.op_type) > 0;
    };
    const bool takes_one = !inputs.empty() && inputs[0];
    if (is_among(indifferent_operators)) {
      const bool declares_one =
          std::ranges::count(node.attributes, "sequence", &AttributeMessage::container) > 0;
      return {node.op_type != "OptionalHasElement" && (takes_one || declares_one)};
    }
    for (size_t i = 0; i < inputs.size() && node.op_type != "Loop"; ++i) {
      require(inputs[i] == (i == 0 && is_among(sequence_readers)), "{} ({}): \"{}\" must be {}",
              node.name, node.op_type, node.inputs[i],
              inputs[i] ? "a tensor, not a sequence" : "a sequence that an earlier node makes");
    }
    return is_among(sequence_makers) ? Kinds{true}
                                     : spell_control_flow(node, inputs, sequences, depth);
  }

  std::deque<std::string>& names_;
  /// By domain, name and overload.
  std::map<std::array<std::string_view, 3>, Callee> functions_;
};

}  // namespace

void spell_out_sequences(ModelMessage& model, std::deque<std::string>& names) {
  for (const ValueMessage& input : model.graph.inputs) {
    require(input.container.empty(), "input \"{}\": the type \"{}\" is not supported", input.name,
            input.container);
  }
  Sequences sequences;
  Speller(model, names).spell_nodes(model.graph, sequences, 0);
  for (ValueMessage& output : model.graph.outputs) {
    if (output.container.empty() && sequences.contains(output.name)) output.container = "sequence";
  }
}

}  // namespace fuselet::onnx
