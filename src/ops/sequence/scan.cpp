#include "ops/sequence/scan.h"

#include <algorithm>
#include <unordered_map>

namespace fuselet {
namespace {

/// Stands for an input of the body while that is being written in the outer graph.
struct Argument {
  static constexpr std::string_view name = "Argument";
  static constexpr bool folds = false;
  ValueType type{};

  [[nodiscard]] Types infer(const Values& /*inputs*/) const { return {type}; }
};

/// Copies what depends on the arguments from the outer graph into a graph of its own.
class BodyBuilder {
 public:
  BodyBuilder(const Graph& outer, const Values& arguments)
      : body_(std::make_shared<Graph>(outer.family())), first_argument_(arguments[0].index()) {
    for (const Value argument : arguments) {
      copies_[argument.index()] = body_->add_input(argument.type());
      sources_[argument.index()] = Source::arguments;
    }
  }

  std::shared_ptr<const Graph> finish(const Values& results) {
    Values outputs;
    for (const Value result : results) outputs.push_back(copy(result));
    body_->finish(std::move(outputs));
    return body_;
  }

  Values captured;

 private:
  enum class Source : uint8_t { constants, outer_data, arguments };

  /// Among the nodes before the body. Weights are only a few nodes from their constants.
  static constexpr int deepest_search = 64;

  Source source_of(Value value, int depth = 0) {
    if (!value || value.constant()) return Source::constants;
    if (const auto found = sources_.find(value.index()); found != sources_.end())
      return found->second;
    const bool is_older = value.index() < first_argument_;
    if (value.producer() == nullptr || (is_older && depth >= deepest_search))
      return Source::outer_data;
    Source source = value.producer()->inputs.empty() ? Source::outer_data : Source::constants;
    for (const Value input : value.producer()->inputs)
      source = std::max(source, source_of(input, is_older ? depth + 1 : 0));
    return sources_[value.index()] = source;
  }

  /// Weights that are yet to be dequantised come along, so that the passes see them with their use.
  Value copy(Value value) {
    if (!value) return {};
    if (const auto found = copies_.find(value.index()); found != copies_.end())
      return found->second;
    if (value.constant())
      return copies_[value.index()] = body_->add_constant(value.type(), value.constant());
    if (source_of(value) == Source::outer_data) {
      captured.push_back(value);
      return copies_[value.index()] = body_->add_input(value.type());
    }
    const Node& node = *value.producer();
    Values inputs;
    for (const Value input : node.inputs) inputs.push_back(copy(input));
    body_->origin = node.origin;
    const Values outputs = body_->add(node.op, std::move(inputs));
    for (size_t i = 0; i < outputs.size(); ++i) copies_[node.outputs[i].index()] = outputs[i];
    return copies_[value.index()];
  }

  std::shared_ptr<Graph> body_;
  size_t first_argument_;
  std::unordered_map<size_t, Value> copies_;
  std::unordered_map<size_t, Source> sources_;
};

}  // namespace

Types Scan::infer(const Values& inputs) const {
  const Extent turns = inputs[states].extent(0);
  for (const Value sequence : std::span(inputs).subspan(states, sequences)) {
    require(sequence.extent(0) == turns && turns > 0, "{} must have the {} turns of {}", sequence,
            turns, inputs[states]);
  }
  Types types;
  for (const Value output : body.graph->outputs()) {
    ValueType& type = types.emplace_back(output.type().with_shape(output.shape()));
    if (types.size() > states) {
      type.shape.insert(type.shape.begin(), turns);
      continue;
    }
    const Value first = inputs[types.size() - 1];
    require(type.dtype == first.dtype() && type.shape == first.shape(),
            "a turn takes the state {}, but gives {}", first, output);
  }
  return types;
}

Values scan(const Values& states, const Values& sequences, bool is_backward,
            FunctionRef<Values(const Values&)> turn) {
  Graph& graph = sequences[0].graph();
  Values inputs = states;
  inputs.insert(inputs.end(), sequences.begin(), sequences.end());
  Values arguments;
  for (const Value input : inputs) {
    const int dropped = arguments.size() < states.size() ? 0 : 1;
    const Extents shape(input.shape().begin() + dropped, input.shape().end());
    arguments.push_back(graph.add(Argument{input.type().with_shape(shape)}, {})[0]);
  }
  BodyBuilder builder(graph, arguments);
  const Scan op{{builder.finish(turn(arguments))}, states.size(), sequences.size(), is_backward};
  inputs.insert(inputs.end(), builder.captured.begin(), builder.captured.end());
  return graph.add(op, std::move(inputs));
}

}  // namespace fuselet
