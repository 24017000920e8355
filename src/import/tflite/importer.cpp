#include "import/tflite/importer.h"

#include <set>

#include "import/tflite/rows.h"

namespace fuselet {
namespace tflite {
namespace {

/// Turns one subgraph into a function whose symbols are its tensors.
class SubgraphImporter {
 public:
  /// Adds what the subgraph needs, and we cannot do, to `lacking`.
  SubgraphImporter(const FilePtr& file, const schema::Model& model, int64_t index,
                   std::set<std::string>& lacking)
      : file_(file),
        model_(model),
        subgraph_(entry(model.subgraphs(), index, "subgraph")),
        lacking_(lacking),
        function_{.symbols = std::vector<Symbol>(length(subgraph_.tensors()))},
        declared_(function_.symbols.size()) {}

  /// The function is whole only if nothing is lacking.
  Function read() && {
    function_.inputs = numbers<SymbolId>(subgraph_.inputs());
    function_.outputs = numbers<SymbolId>(subgraph_.outputs());
    if (is_supported(function_.inputs, "inputs that are")) {
      for (const SymbolId id : function_.inputs) declare(id, false);
    }
    for (int64_t index = 0; index < length(subgraph_.operators()); ++index) {
      add_statement(entry(subgraph_.operators(), index, "operator"));
    }
    if (is_supported(function_.outputs, "outputs that are")) {
      for (const SymbolId id : function_.outputs) declare(id, true);
    }
    return std::move(function_);
  }

 private:
  [[nodiscard]] const schema::Tensor& tensor(SymbolId id) const {
    return entry(subgraph_.tensors(), id, "tensor");
  }

  bool is_supported(const std::vector<SymbolId>& ids, std::string_view user) {
    bool supported = true;
    for (const SymbolId id : ids) {
      const std::string kind = id == no_symbol ? "" : unsupported_kind(tensor(id));
      if (kind.empty()) continue;
      lacking_.insert(text("{} {} tensors", user, kind));
      supported = false;
    }
    return supported;
  }

  /// Fills in a symbol when it is first met. Only one that is first read can be a constant.
  const Symbol& declare(SymbolId id, bool is_read) {
    const schema::Tensor& stored = tensor(id);
    Symbol& symbol = function_.symbols[id];
    if (declared_[id]) return symbol;
    declared_[id] = true;
    symbol.name = flatbuffers::GetString(stored.name());
    if (symbol.name.empty()) symbol.name = text("tensor_{}", id);
    try {
      symbol.type = declared_type(stored);
      if (is_read) symbol.constant = stored_elements(file_, model_, stored, symbol.type);
    } catch (const Error& error) {
      fail("tensor \"{}\": {}", symbol.name, error.what());
    }
    return symbol;
  }

  void add_statement(const schema::Operator& op) {
    const std::string name = operator_name(model_, op);
    const auto found = all_rows().find(name);
    if (found == all_rows().end()) {
      lacking_.insert(name);
      return;
    }
    Statement statement{.inputs = numbers<SymbolId>(op.inputs()),
                        .outputs = numbers<SymbolId>(op.outputs())};
    require(!statement.inputs.empty() && !statement.outputs.empty(),
            "a {} operator has no inputs or no outputs", name);
    if (!is_supported(statement.inputs, name + " with") ||
        !is_supported(statement.outputs, name + " with")) {
      return;
    }

    Declaration declared{.table = &op};
    for (const SymbolId id : statement.inputs) {
      declared.inputs.push_back(id == no_symbol ? TensorType{} : declare(id, true).type);
    }
    for (const SymbolId id : statement.outputs) declared.outputs.push_back(declare(id, false).type);
    // Operators have no names of their own.
    statement.label = text("{} ({})", function_.symbols[statement.outputs[0]].name, name);

    const Row* row = found->second;
    if (const auto lack = row->lacks != nullptr ? row->lacks(declared) : ""; !lack.empty()) {
      lacking_.insert(text("{} with {}", name, lack));
    }
    statement.action = [row, declared = std::move(declared)](Graph& graph, const Values& inputs) {
      return lower(*row, Operation(declared, graph, inputs));
    };
    function_.statements.push_back(std::move(statement));
  }

  const FilePtr& file_;
  const schema::Model& model_;
  const schema::Subgraph& subgraph_;
  std::set<std::string>& lacking_;
  Function function_;
  std::vector<bool> declared_;
};

/// Callers go by name, so a name that repeats gets its position appended.
std::vector<TensorInfo> describe(const schema::Subgraph& subgraph, const Function& function,
                                 const std::vector<SymbolId>& ids) {
  std::vector<TensorInfo> infos;
  std::set<std::string> names;
  for (const SymbolId id : ids) {
    const auto& [name, constant, type] = function.symbols[id];
    TensorInfo info{name, type.shape, type.dtype, type.quantization};
    while (!names.insert(info.name).second) info.name += text("_{}", infos.size());
    const Ints signature = numbers(entry(subgraph.tensors(), id, "tensor").shape_signature());
    for (int axis = 0; axis < type.rank() && axis < std::ssize(signature); ++axis) {
      if (signature[axis] < 0) info.dynamic_axes.push_back(axis);
    }
    infos.push_back(std::move(info));
  }
  return infos;
}

Module import_module(const FilePtr& file) {
  const schema::Model& model = verified_model(file->bytes());
  std::set<std::string> lacking;
  Function function = SubgraphImporter(file, model, 0, lacking).read();
  if (!lacking.empty()) {
    // Only now do the other subgraphs matter: an operator that we lack may be what calls them.
    for (int64_t index = 1; index < length(model.subgraphs()); ++index) {
      SubgraphImporter(file, model, index, lacking).read();
    }
    fail("the model needs TFLite operators that are not supported: {}",
         join(std::vector(lacking.begin(), lacking.end())));
  }
  const schema::Subgraph& subgraph = entry(model.subgraphs(), 0, "subgraph");
  Module module{.files = {file}};
  module.entry_points.push_back({.inputs = describe(subgraph, function, function.inputs),
                                 .outputs = describe(subgraph, function, function.outputs)});
  module.functions.push_back(std::move(function));
  return module;
}

}  // namespace
}  // namespace tflite

bool looks_like_tflite(std::span<const std::byte> bytes) {
  return bytes.size() >= tflite_header_size &&
         tflite::schema::ModelBufferHasIdentifier(bytes.data());
}

Module import_tflite(const FilePtr& file) { return tflite::import_module(file); }

}  // namespace fuselet
