#include "import/onnx/functions.h"

#include <algorithm>
#include <array>
#include <set>

#include "import/onnx/halves.h"
#include "import/onnx/ordering.h"
#include "import/onnx/subgraphs.h"
#include "import/onnx/table.h"
#include "import/onnx/tensor.h"

namespace fuselet::onnx {
namespace {

/// Exporters may give a model the oldest opset that has its operators. These are still in their
/// first version at `oldest_opset`.
constexpr auto unrevised_operators =
    std::to_array<std::string_view>({"ArgMax",        "ArgMin",        "Constant",
                                     "Conv",          "ConvTranspose", "DepthToSpace",
                                     "Flatten",       "Gather",        "GlobalAveragePool",
                                     "GlobalMaxPool", "Hardmax",       "Identity",
                                     "LRN",           "LogSoftmax",    "MatMul",
                                     "MaxPool",       "Not",           "Shape",
                                     "Size",          "Slice",         "Softmax",
                                     "SpaceToDepth",  "Squeeze",       "Transpose",
                                     "Unsqueeze"});

int64_t opset_of(const NodeMessage& node, const Opsets& opsets) {
  const auto opset = opsets.find(node.domain);
  require(opset != opsets.end(), "the model imports no opset of the domain \"{}\"", node.domain);
  const int64_t version = opset->second;
  if (!node.domain.empty()) {
    const int64_t newest =
        node.domain == microsoft ? newest_microsoft_opset : newest_machine_learning_opset;
    require(version <= newest, "opset {} of {} is not supported: the newest is {}", version,
            node.domain, newest);
    return version;
  }
  const int64_t oldest =
      std::ranges::count(unrevised_operators, node.op_type) > 0 ? 1 : oldest_opset;
  require(version >= oldest && version <= newest_opset,
          "ONNX opset {} is not supported: only {} to {} are", version, oldest_opset, newest_opset);
  return version;
}

std::string full_name(const NodeMessage& node) {
  return text("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type);
}

std::string fault_at(const std::string& place, const Error& error) {
  return place.empty() ? error.what() : text("{}: {}", place, error.what());
}

/// The tensors that something reads which does not widen them first.
std::set<std::string_view> read_as_stored(const GraphMessage& graph) {
  std::set<std::string_view> names;
  for (const ValueMessage& output : graph.outputs) names.insert(output.name);
  for (const NodeMessage& node : graph.nodes) {
    const bool widens = node.op_type == "DequantizeLinear" || node.op_type == "Cast" ||
                        node.op_type == "GatherBlockQuantized";
    if (!widens) names.insert(node.inputs.begin(), node.inputs.end());
    for (const std::string_view name : captures(node)) names.insert(name);
  }
  return names;
}

/// What all of a model's graphs share.
struct Context {
  std::shared_ptr<const Storage> storage;
  Module& module;
  /// By domain, name and overload.
  std::map<std::array<std::string_view, 3>, const FunctionMessage*> definitions{};
  std::set<std::string> unsupported{};
  /// Why the main graph's latest node cannot run, if it cannot.
  std::string node_refusal{};
  /// Each call of a model's own function is imported anew, which can multiply a small file's nodes.
  int64_t nodes = 0;
  int64_t copied_bytes = 0;
};

/// Turns the names of one graph into the locals of a function.
class GraphImporter {
 public:
  GraphImporter(Context& context, const Opsets& opsets, int depth)
      : context_(context), opsets_(opsets), depth_(depth) {
    require_nesting(depth);
  }

  /// Returns the index of a function that takes the graph's inputs, and then `captured`.
  size_t build(const GraphMessage& graph, const Names& captured) && {
    require_nodes(context_.nodes += std::ssize(graph.nodes));
    const std::set<std::string_view> exact = read_as_stored(graph);
    for (const TensorMessage& tensor : graph.initializers) {
      attempt({}, [&] {
        add_constant(read_tensor(tensor, *context_.storage, !exact.contains(name_of(tensor))));
      });
    }
    for (const ValueMessage& input : graph.inputs) {
      const LocalId id = local(input.name);
      // An input with an initializer is optional.
      if (!function_.locals[id].constant) function_.inputs.push_back(id);
    }
    for (const NodeMessage& node : graph.nodes) operands(node.outputs);
    // One branch of an If may define a name that the other captures.
    for (const std::string_view name : captured) {
      function_.inputs.push_back(ids_.contains(name) ? add_local(name) : local(name));
    }
    for (const NodeMessage& node : graph.nodes) {
      const bool by_output = node.name.empty() && !node.outputs.empty();
      const std::string label =
          text("{} ({})", by_output ? node.outputs[0] : node.name, node.op_type);
      ++context_.module.info.operators[full_name(node)];
      const size_t first = function_.statements.size();
      if (depth_ == 0) context_.node_refusal.clear();
      attempt(label, [&] { add_node(node, label); });
      if (depth_ > 0) continue;
      for (Statement& statement : std::span(function_.statements).subspan(first))
        statement.node = context_.module.node_refusals.size();
      context_.module.node_refusals.push_back(context_.node_refusal);
    }
    for (const ValueMessage& output : graph.outputs)
      function_.outputs.push_back(local(output.name));
    sort_statements(function_);
    context_.module.functions.push_back(std::move(function_));
    return context_.module.functions.size() - 1;
  }

 private:
  /// A fault in a subgraph is one of the main graph's node that holds it.
  void attempt(const std::string& place, FunctionRef<void()> part) {
    if (depth_ == 0) {
      context_.node_refusal += note_fault(context_.module, place, part);
      return;
    }
    try {
      part();
    } catch (const Error& error) {
      fail("{}", fault_at(place, error));
    }
  }

  LocalId add_local(std::string_view name) {
    function_.locals.push_back({std::string(name)});
    return static_cast<LocalId>(function_.locals.size() - 1);
  }

  LocalId local(std::string_view name) {
    const auto found = ids_.find(name);
    return found != ids_.end() ? found->second : ids_.emplace(name, add_local(name)).first->second;
  }

  LocalIds operands(const Names& names) {
    LocalIds ids;
    ids.reserve(names.size());
    for (const std::string_view name : names) ids.push_back(name.empty() ? no_local : local(name));
    return ids;
  }

  void add_constant(Local tensor) {
    const LocalId id = local(tensor.name);
    require(!function_.locals[id].constant, "there are two initializers named \"{}\"", tensor.name);
    function_.locals[id] = std::move(tensor);
  }

  void add_node(NodeMessage node, const std::string& label) {
    const auto defined = context_.definitions.find({node.domain, node.op_type, node.overload});
    if (defined != context_.definitions.end()) return add_call(node, label, *defined->second);
    const Rule* rule = find_rule(node.domain, node.op_type);
    if (rule == nullptr) return add_unsupported(node);
    const int64_t opset = opset_of(node, opsets_);
    require_listed(*rule, node);

    // Any inputs past those that the rule takes are left out.
    node.inputs.resize(std::min(node.inputs.size(), rule->most_inputs));
    // Some exporters store all weights as Constant nodes. Reading a tensor also opens its file,
    // which must not wait until after the load.
    for (const AttributeMessage& attribute : node.attributes) {
      if (attribute.type != AttributeType::tensor) continue;
      int64_t& total = context_.module.info.weight_bytes;
      total = checked_add(total, read_tensor(attribute.tensor, *context_.storage).type.bytes());
    }
    std::visit([&](auto lower) { add_rule(node, label, opset, lower, rule->prelude); },
               rule->lower);
  }

  template <class Result>
  Lowering lowering(const NodeMessage& message, int64_t opset, Result (*lower)(const Node&),
                    bool reads_all) const {
    return [storage = context_.storage, message, opset, lower, reads_all](Graph& graph,
                                                                          const Values& inputs) {
      return lower_in_float32(message.op_type, inputs, [&](const Values& wide) {
        const Node node(message, opset, *storage, graph, wide);
        Values outputs{lower(node)};
        if (reads_all) node.require_all_read();
        return outputs;
      });
    };
  }

  template <class Result>
  void add_rule(const NodeMessage& node, const std::string& label, int64_t opset,
                Result (*lower)(const Node&), const Prelude<Node>& prelude) {
    const bool has_prelude = prelude.lower != nullptr;
    Statement statement{label, operands(node.inputs), operands(node.outputs),
                        lowering(node, opset, lower, /*reads_all=*/!has_prelude)};
    if (has_prelude) {
      add_prelude(function_, statement, prelude.results,
                  lowering(node, opset, prelude.lower, /*reads_all=*/true));
    }
    function_.statements.push_back(std::move(statement));
  }

  void add_rule(const NodeMessage& node, const std::string& label, int64_t opset,
                void (*expand)(const Expansion&), const Prelude<Node>& /*prelude*/) {
    const Names captured = captures(node);
    const auto import = [&](const GraphMessage& graph) {
      return GraphImporter(context_, opsets_, depth_ + 1).build(graph, captured);
    };
    Graph empty;
    const Values no_inputs;
    const Node view(node, opset, *context_.storage, empty, no_inputs);
    expand({view, function_, context_.module.functions, label, operands(node.inputs),
            operands(node.outputs), operands(captured), import});
    // The verifier sees to the inputs and outputs, which must match those of the subgraphs.
    view.require_all_read();
  }

  void add_call(const NodeMessage& node, const std::string& label, const FunctionMessage& callee) {
    const GraphMessage body = instantiate(callee, node, context_.copied_bytes);
    const Call call{GraphImporter(context_, callee.opsets, depth_ + 1).build(body, {})};
    LocalIds inputs = operands(node.inputs);
    std::erase(inputs, no_local);
    function_.statements.push_back({label, std::move(inputs), operands(node.outputs), call});
  }

  void add_unsupported(const NodeMessage& node) {
    context_.unsupported.insert(full_name(node));
    context_.node_refusal = text("the operator {} is not supported", full_name(node));
    for (const AttributeMessage& attribute : node.attributes) {
      if (attribute.graph) GraphImporter(context_, opsets_, depth_ + 1).build(*attribute.graph, {});
    }
  }

  Context& context_;
  const Opsets& opsets_;
  int depth_;

  Function function_;
  std::map<std::string, LocalId, std::less<>> ids_;
};

}  // namespace

std::string note_fault(Module& module, const std::string& place, FunctionRef<void()> part) try {
  part();
  return {};
} catch (const Error& error) {
  constexpr size_t most_faults = 100;
  const std::string fault = fault_at(place, error);
  if (module.refusal.empty()) module.refusal = fault;
  std::vector<std::string>& missing = module.info.missing;
  if (missing.size() >= most_faults) fail("{}", module.refusal);
  // A reason that concerns no single node, such as an opset that is too old, is noted only once.
  const auto repeats = [&](const std::string& known) { return known.ends_with(error.what()); };
  if (std::ranges::none_of(missing, repeats)) missing.push_back(fault);
  return error.what();
}

void import_functions(const ModelMessage& model, const std::shared_ptr<const Storage>& storage,
                      Module& module) {
  Context context{storage, module};
  for (const FunctionMessage& function : model.functions) {
    context.definitions[{function.domain, function.name, function.overload}] = &function;
  }
  GraphImporter(context, model.opsets, 0).build(model.graph, {});
  if (context.unsupported.empty()) return;
  const std::vector operators(context.unsupported.begin(), context.unsupported.end());
  module.refusal =
      text("the model uses ONNX operators that are not supported: {}", join(operators));
  // The file does not say in blocks of how many channels its weights lie.
  if (module.refusal.find("com.microsoft.nchwc.") != std::string::npos) {
    module.refusal +=
        ". ONNX Runtime has laid it out for one kind of processor: use the original file, or "
        "optimise that at the level ORT_ENABLE_EXTENDED";
  }
  module.info.missing.insert(module.info.missing.begin(), operators.begin(), operators.end());
}

}  // namespace fuselet::onnx
