#include "import/onnx/importer.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "import/onnx/ordering.h"
#include "import/onnx/table.h"
#include "import/onnx/tensor.h"

namespace fuselet {
namespace onnx {
namespace {

/// A parsed file, which the module's lowerings keep alive.
struct Source {
  FilePtr file;
  ModelMessage model;
};

using SourcePtr = std::shared_ptr<const Source>;

/// The version of each domain that the model imports.
using Opsets = std::unordered_map<std::string_view, int64_t>;

Opsets opsets_of(const ModelMessage& model) {
  Opsets opsets;
  for (const auto& [domain, version] : model.opsets) {
    require(!domain.empty() || (version >= oldest_opset && version <= newest_opset),
            "ONNX opset {} is not supported: only {} to {} are", version, oldest_opset,
            newest_opset);
    opsets[domain] = version;
  }
  return opsets;
}

void collect_unsupported(const GraphMessage& graph, std::set<std::string>& names) {
  for (const NodeMessage& node : graph.nodes) {
    if (find_row(node.domain, node.op_type) == nullptr) {
      names.insert(text("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type));
    }
    for (const AttributeMessage& attribute : node.attributes) {
      if (attribute.graph) collect_unsupported(*attribute.graph, names);
    }
  }
}

void require_supported(const GraphMessage& graph) {
  std::set<std::string> names;
  collect_unsupported(graph, names);
  require(names.empty(), "the model uses ONNX operators that are not supported: {}",
          join(std::vector(names.begin(), names.end())));
}

TensorInfo describe(const ValueMessage& value, bool is_input) {
  TensorInfo info{.name = std::string(value.name),
                  .shape = value.shape.value_or(Shape{}),
                  .has_rank = value.shape.has_value()};
  try {
    require(value.container.empty(), "the type \"{}\" is not supported", value.container);
    // Users expose an inner tensor by adding an output that has only a name.
    if (is_input || value.element_type != 0) info.dtype = element_type(value.element_type);
    Shape smallest = info.shape;
    for (int axis = 0; axis < std::ssize(smallest); ++axis) {
      if (smallest[axis] >= 0) continue;
      info.dynamic_axes.push_back(axis);
      smallest[axis] = 1;
    }
    TensorType{info.dtype, std::move(smallest)}.validate();
  } catch (const Error& error) {
    fail("{} \"{}\": {}", is_input ? "input" : "output", value.name, error.what());
  }
  return info;
}

/// Turns the names of one graph into the symbols of a function.
class FunctionBuilder {
 public:
  FunctionBuilder(SourcePtr source, const Opsets& opsets)
      : source_(std::move(source)), opsets_(opsets) {}

  /// Also appends the function's inputs and outputs to `entry`.
  Function build(const GraphMessage& graph, EntryPoint& entry) && {
    require(!graph.has_sparse_initializers, "sparse initializers are not supported");
    for (const std::string_view tensor : graph.initializers) add_initializer(tensor);
    for (const ValueMessage& input : graph.inputs) {
      const SymbolId id = symbol(input.name);
      // Files before IR version 4 must list their weights as inputs.
      if (function_.symbols[id].constant) continue;
      function_.inputs.push_back(id);
      entry.inputs.push_back(describe(input, true));
    }
    for (const NodeMessage& node : graph.nodes) function_.statements.push_back(statement(node));
    require(!graph.outputs.empty(), "the graph has no outputs");
    for (const ValueMessage& output : graph.outputs) {
      function_.outputs.push_back(symbol(output.name));
      entry.outputs.push_back(describe(output, false));
    }
    sort_statements(function_);
    return std::move(function_);
  }

 private:
  SymbolId symbol(std::string_view name) {
    const auto [entry, added] = ids_.emplace(name, static_cast<SymbolId>(ids_.size()));
    if (added) function_.symbols.push_back({entry->first});
    return entry->second;
  }

  std::vector<SymbolId> operands(const Names& names) {
    std::vector<SymbolId> ids;
    ids.reserve(names.size());
    for (const std::string_view name : names)
      ids.push_back(name.empty() ? no_symbol : symbol(name));
    return ids;
  }

  void add_initializer(std::string_view message) {
    Symbol tensor = read_tensor(message, source_->file);
    const SymbolId id = symbol(tensor.name);
    require(!function_.symbols[id].constant, "there are two initializers named \"{}\"",
            tensor.name);
    function_.symbols[id] = std::move(tensor);
  }

  Statement statement(const NodeMessage& node) {
    const bool by_output = node.name.empty() && !node.outputs.empty();
    std::string label = text("{} ({})", by_output ? node.outputs[0] : node.name, node.op_type);
    const Row* row = find_row(node.domain, node.op_type);
    const auto opset = opsets_.find(node.domain);
    require(opset != opsets_.end(), "{}: the model imports no opset of the domain \"{}\"", label,
            node.domain);
    require(node.inputs.size() <= row->most_inputs, "{}: it has {} inputs, but takes at most {}",
            label, node.inputs.size(), row->most_inputs);
    Lowering lowering = [source = source_, &node, row, version = opset->second](
                            Graph& graph, const Values& inputs) {
      const Node view(node, version, source->file, graph, inputs);
      return std::visit([&](auto lower) { return Values{lower(view)}; }, row->lower);
    };
    return {std::move(label), operands(node.inputs), operands(node.outputs), std::move(lowering)};
  }

  SourcePtr source_;
  const Opsets& opsets_;
  Function function_;
  std::unordered_map<std::string, SymbolId> ids_;
};

Module make_module(const FilePtr& file) {
  const auto source = std::make_shared<const Source>(Source{file, read_model(file->bytes())});
  const Opsets opsets = opsets_of(source->model);
  require_supported(source->model.graph);
  Module module{.files = {file}};
  EntryPoint& entry = module.entry_points.emplace_back();
  module.functions.push_back(FunctionBuilder(source, opsets).build(source->model.graph, entry));
  return module;
}

}  // namespace
}  // namespace onnx

bool looks_like_onnx(std::span<const std::byte> bytes) { return onnx::starts_as_model(bytes); }

Module import_onnx(const FilePtr& file, const std::filesystem::path& /*folder*/) {
  return onnx::make_module(file);
}

}  // namespace fuselet
