#include "import/tflite/importer.h"

#include <algorithm>

#include "import/tflite/metadata.h"
#include "import/tflite/subgraph.h"

namespace fuselet {
namespace tflite {
namespace {

std::vector<int> dynamic_axes(const schema::Tensor& tensor) {
  std::vector<int> axes;
  const Ints signature = numbers(tensor.shape_signature());
  for (int axis = 0; axis < length(tensor.shape()) && axis < std::ssize(signature); ++axis) {
    if (signature[axis] < 0) axes.push_back(axis);
  }
  return axes;
}

/// Whether a tensor without extents and without `has_rank` is of unknown rank, and not a scalar.
bool marks_ranks(const schema::Subgraph& subgraph) {
  for (int64_t id = 0; id < length(subgraph.tensors()); ++id) {
    const schema::Tensor& tensor = entry(subgraph.tensors(), id, "tensor");
    if (length(tensor.shape()) > 0) return tensor.has_rank();
  }
  return true;
}

/// Callers go by name, so a name that repeats gets its position appended.
std::vector<TensorInfo> describe(const FilePtr& file, const schema::Subgraph& subgraph,
                                 const Locals& ids, const std::vector<std::string>& names) {
  std::vector<TensorInfo> infos;
  std::set<std::string> taken;
  for (size_t i = 0; i < ids.size(); ++i) {
    const LocalId id = ids[i];
    const schema::Tensor& tensor = entry(subgraph.tensors(), id, "tensor");
    const std::string name = names.empty() ? tensor_name(subgraph, id) : names[i];
    require(!is_handle(tensor), "the model's input or output \"{}\" is a resource", name);
    if (!unsupported_kind(file, tensor).empty()) continue;
    const TensorType type = declared_type(tensor);
    TensorInfo info{name, type.shape, type.dtype, type.quantization};
    info.index = id;
    info.inner_name = tensor_name(subgraph, id);
    while (!taken.insert(info.name).second) info.name += text("_{}", infos.size());
    info.dynamic_axes = dynamic_axes(tensor);
    info.has_rank = !type.shape.empty() || tensor.has_rank() ||
                    (tensor.shape() != nullptr && !marks_ranks(subgraph));
    infos.push_back(std::move(info));
  }
  return infos;
}

/// An entry point of the model. Unless it gives names of its own, its tensors keep theirs.
struct Entrance {
  std::string name{};
  SubgraphUse use{};
  std::vector<std::string> input_names{};
  std::vector<std::string> output_names{};
};

/// Replaces `ids` by a signature's tensors, and returns their names. They keep the order of `ids`,
/// so that the signature and its subgraph can share one function and its plans.
std::vector<std::string> rename(
    const flatbuffers::Vector<flatbuffers::Offset<schema::NamedTensor>>* list, Locals& ids) {
  std::map<int64_t, size_t> positions;
  for (const LocalId id : ids) positions.emplace(id, positions.size());
  std::multimap<size_t, const schema::NamedTensor*> ordered;
  for (int64_t i = 0; i < length(list); ++i) {
    const schema::NamedTensor& named = entry(list, i, "tensor");
    ordered.emplace(positions.emplace(named.tensor(), positions.size()).first->second, &named);
  }
  ids.clear();
  std::vector<std::string> names;
  for (const auto& [position, named] : ordered) {
    ids.push_back(static_cast<LocalId>(named->tensor()));
    names.push_back(flatbuffers::GetString(named->name()));
  }
  return names;
}

/// The main subgraph, and then the signatures.
std::vector<Entrance> entrances(const Import& import) {
  std::vector<Entrance> all{{.use = import.whole(0)}};
  for (int64_t index = 0; index < length(import.model.signatures()); ++index) {
    const schema::Signature& signature = entry(import.model.signatures(), index, "signature");
    Entrance entrance{flatbuffers::GetString(signature.name()), import.whole(signature.subgraph())};
    entrance.input_names = rename(signature.inputs(), entrance.use.inputs);
    entrance.output_names = rename(signature.outputs(), entrance.use.outputs);
    if (!entrance.name.empty()) all.push_back(std::move(entrance));
  }
  return all;
}

/// Gives the variables their initial values, and runs the subgraphs of CALL_ONCE on them.
size_t add_initializer(Import& import) {
  FunctionBuilder builder(import.module, 0, 0);
  for (size_t i = 0; i < import.variables.size(); ++i) {
    builder.variables.push_back(builder.add(import.variables.initial(i)));
  }
  for (const int64_t index : import.setups) {
    builder.call("CALL_ONCE", {import.function(import.whole(index))}, {});
  }
  return std::move(builder).finish({}, {});
}

Module import_module(const FilePtr& file) {
  Import import(file);
  const std::vector<Entrance> all = entrances(import);
  for (const Entrance& entrance : all) import.function(entrance.use);
  if (!import.lacking.empty()) {
    // Only now do the other subgraphs matter: an operator that we lack may be what calls them.
    for (int64_t index = 0; index < length(import.model.subgraphs()); ++index) {
      if (!import.imported.contains(index)) import.function(import.whole(index));
    }
    import.module.info.missing.assign(import.lacking.begin(), import.lacking.end());
    import.module.refusal = text("the model needs TFLite operators that are not supported: {}",
                                 join(import.module.info.missing));
  }
  TensorDescriptions descriptions(file);
  for (const auto& [name, use, input_names, output_names] : all) {
    const schema::Subgraph& subgraph = import.subgraph(use.index);
    if (!name.empty()) import.module.info.properties["subgraph of " + name] = text("{}", use.index);
    import.module.entry_points.push_back({name, import.function(use),
                                          describe(file, subgraph, use.inputs, input_names),
                                          describe(file, subgraph, use.outputs, output_names)});
    EntryPoint& added = import.module.entry_points.back();
    descriptions.describe(use.index, added.inputs, added.outputs);
  }
  if (import.variables.size() > 0 && import.lacking.empty())
    import.module.initializer = add_initializer(import);
  import.module.info.format = "tflite";
  import.module.info.properties["subgraphs"] = text("{}", length(import.model.subgraphs()));
  const auto* tensors = import.subgraph(0).tensors();
  for (int64_t id = 0; id < length(tensors); ++id)
    import.module.declared_axes.push_back(dynamic_axes(entry(tensors, id, "tensor")));
  return std::move(import.module);
}

}  // namespace
}  // namespace tflite

bool looks_like_tflite(std::span<const std::byte> bytes) {
  return bytes.size() >= tflite_header_size &&
         tflite::schema::ModelBufferHasIdentifier(bytes.data());
}

Module import_tflite(const FilePtr& file) { return tflite::import_module(file); }

TfliteOperators tflite_operators() {
  using enum tflite::schema::Builtin;
  TfliteOperators operators;
  for (const auto& [name, rule] : tflite::all_rules()) operators.accepted.emplace_back(name);
  for (const auto& rule : tflite::control_rules()) operators.accepted.emplace_back(rule.name);
  for (const auto code : tflite::schema::EnumValuesBuiltin()) {
    const std::string name = tflite::schema::EnumNameBuiltin(code);
    const bool is_operator = code != CUSTOM && code != PLACEHOLDER_FOR_GREATER_OP_CODES;
    if (is_operator && std::ranges::count(operators.accepted, name) == 0) {
      operators.refused.push_back(name);
    }
  }
  return operators;
}

}  // namespace fuselet
