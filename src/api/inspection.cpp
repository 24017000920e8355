#include "api/inspection.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace fuselet {
namespace {

struct NamedLocal {
  LocalId id;
  TensorInfo info;
};

/// Those of the main function that hold a value in a run. A name that repeats gets a number.
std::vector<NamedLocal> named_locals(const Module& module) {
  const EntryPoint& entry = module.entry_points[0];
  const Function& function = module.functions[entry.function];
  const auto declared = static_cast<LocalId>(module.declared_axes.size());
  // The results of control flow are new locals, with the names of the file's tensors.
  std::unordered_map<std::string_view, LocalId> positions;
  for (LocalId id = 0; id < declared; ++id) positions.emplace(function.locals[id].name, id);

  std::vector<NamedLocal> all;
  std::set<std::string> taken;
  const auto add = [&](LocalId id, TensorInfo info) {
    while (!taken.insert(info.name).second) info.name += text("_{}", id);
    all.push_back({id, std::move(info)});
  };
  const auto add_local = [&](LocalId id, const std::string& node) {
    if (id == no_local || function.locals[id].name.empty()) return;
    TensorInfo info{.name = function.locals[id].name, .node = node};
    const auto position = positions.find(info.name);
    info.index = id < declared ? id : (position == positions.end() ? -1 : position->second);
    info.has_rank = info.index >= 0 || function.locals[id].constant;
    const TensorType& type = function.locals[info.index >= 0 ? info.index : id].type;
    info.dtype = type.dtype;
    info.shape = type.shape;
    info.quantization = type.quantization;
    if (info.index >= 0) info.dynamic_axes = module.declared_axes[info.index];
    add(id, std::move(info));
  };
  for (size_t i = 0; i < entry.inputs.size(); ++i) add(function.inputs[i], entry.inputs[i]);
  for (LocalId id = 0; id < (declared > 0 ? declared : std::ssize(function.locals)); ++id) {
    if (function.locals[id].constant) add_local(id, {});
  }
  for (const Statement& statement : function.statements) {
    for (const LocalId id : statement.outputs) add_local(id, statement.label);
  }
  return all;
}

void expose(Module& module, const std::vector<std::string>& names) {
  std::unordered_map<std::string, NamedLocal> by_name;
  for (NamedLocal& local : named_locals(module)) by_name.emplace(local.info.name, local);
  // A signature may share the function.
  EntryPoint& entry = module.entry_points[0];
  Function function = module.functions[entry.function];
  std::set<std::string> given;
  for (const TensorInfo& output : entry.outputs) given.insert(output.name);
  for (const std::string& name : names) {
    if (!given.insert(name).second) continue;
    const auto found = by_name.find(name);
    require(found != by_name.end(), "the main graph has no tensor named \"{}\"", name);
    function.outputs.insert(function.outputs.begin() + std::ssize(entry.outputs), found->second.id);
    entry.outputs.push_back(found->second.info);
  }
  entry.function = module.functions.size();
  module.functions.push_back(std::move(function));
}

void reshape_input(Module& module, const std::string& name, const Shape& shape) {
  require(std::ranges::all_of(shape, [](int64_t extent) { return extent >= -1; }),
          "the shape {} for input \"{}\" has a negative extent", shape, name);
  bool found = false;
  for (EntryPoint& entry : module.entry_points) {
    const auto input = std::ranges::find(entry.inputs, name, &TensorInfo::name);
    if (input == entry.inputs.end()) continue;
    found = true;
    input->shape = shape;
    input->has_rank = true;
    input->axis_names.clear();
    input->dynamic_axes.clear();
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] < 0) input->dynamic_axes.push_back(axis);
    }
  }
  require(found, "the model has no input named \"{}\"", name);
}

}  // namespace

bool is_quantized(const Module& module) {
  bool found = module.info.is_quantized;
  for (const Function& function : module.functions) {
    for (const Local& local : function.locals) found |= !local.type.quantization.scales.empty();
  }
  for (const auto& [name, count] : module.info.operators) {
    for (const char* mark : {"Quantize", "Dequantize", "QLinear", "Integer", "NBits"})
      found |= name.find(mark) != std::string::npos;
  }
  return found;
}

ModelInfo summarize(const Module& module) {
  ModelInfo info = module.info;
  info.inputs = module.entry_points[0].inputs;
  info.outputs = module.entry_points[0].outputs;
  for (const EntryPoint& entry : std::span(module.entry_points).subspan(1))
    info.signatures.push_back(entry.name);
  if (info.missing.empty()) {
    for (NamedLocal& local : named_locals(module)) info.tensors.push_back(std::move(local.info));
  }
  std::set<uint64_t> counted;
  for (const Function& function : module.functions) {
    for (const Local& local : function.locals) {
      if (local.constant && counted.insert(local.constant->identity()).second)
        info.weight_bytes = checked_add(info.weight_bytes, local.type.bytes());
    }
  }
  info.is_quantized = is_quantized(module);
  return info;
}

void adjust_entry_points(Module& module, const LoadOptions& options) {
  for (const auto& [name, shape] : options.input_shapes) reshape_input(module, name, shape);
  if (!options.extra_outputs.empty()) expose(module, options.extra_outputs);
}

}  // namespace fuselet
