#include "api/inspection.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace fuselet {
namespace {

struct NamedSymbol {
  SymbolId id;
  TensorInfo info;
};

/// Those of the main function that hold a value in a run. A name that repeats gets a number.
std::vector<NamedSymbol> named_symbols(const Module& module) {
  const EntryPoint& entry = module.entry_points[0];
  const Function& function = module.functions[entry.function];
  const auto declared = static_cast<SymbolId>(module.declared_axes.size());
  // The results of control flow are new symbols, with the names of the file's tensors.
  std::unordered_map<std::string_view, SymbolId> positions;
  for (SymbolId id = 0; id < declared; ++id) positions.emplace(function.symbols[id].name, id);

  std::vector<NamedSymbol> all;
  std::set<std::string> taken;
  const auto add = [&](SymbolId id, TensorInfo info) {
    while (!taken.insert(info.name).second) info.name += text("_{}", id);
    all.push_back({id, std::move(info)});
  };
  const auto add_symbol = [&](SymbolId id, const std::string& node) {
    if (id == no_symbol || function.symbols[id].name.empty()) return;
    TensorInfo info{.name = function.symbols[id].name, .node = node};
    const auto position = positions.find(info.name);
    info.index = id < declared ? id : (position == positions.end() ? -1 : position->second);
    info.has_rank = info.index >= 0 || function.symbols[id].constant;
    const TensorType& type = function.symbols[info.index >= 0 ? info.index : id].type;
    info.dtype = type.dtype;
    info.shape = type.shape;
    info.quantization = type.quantization;
    if (info.index >= 0) info.dynamic_axes = module.declared_axes[info.index];
    add(id, std::move(info));
  };
  for (size_t i = 0; i < entry.inputs.size(); ++i) add(function.inputs[i], entry.inputs[i]);
  for (SymbolId id = 0; id < (declared > 0 ? declared : std::ssize(function.symbols)); ++id) {
    if (function.symbols[id].constant) add_symbol(id, {});
  }
  for (const Statement& statement : function.statements) {
    for (const SymbolId id : statement.outputs) add_symbol(id, statement.label);
  }
  return all;
}

void expose(Module& module, const std::vector<std::string>& names) {
  std::unordered_map<std::string, NamedSymbol> by_name;
  for (NamedSymbol& symbol : named_symbols(module)) by_name.emplace(symbol.info.name, symbol);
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

ModelInfo summarize(const Module& module) {
  ModelInfo info = module.info;
  info.inputs = module.entry_points[0].inputs;
  info.outputs = module.entry_points[0].outputs;
  for (const EntryPoint& entry : std::span(module.entry_points).subspan(1))
    info.signatures.push_back(entry.name);
  if (info.missing.empty()) {
    for (NamedSymbol& symbol : named_symbols(module))
      info.tensors.push_back(std::move(symbol.info));
  }
  std::set<uint64_t> counted;
  for (const Function& function : module.functions) {
    for (const Symbol& symbol : function.symbols) {
      info.is_quantized |= !symbol.type.quantization.scales.empty();
      if (symbol.constant && counted.insert(symbol.constant->identity()).second)
        info.weight_bytes = checked_add(info.weight_bytes, symbol.type.bytes());
    }
  }
  for (const auto& [name, count] : info.operators) {
    for (const char* mark : {"Quantize", "Dequantize", "QLinear", "Integer"})
      info.is_quantized |= name.find(mark) != std::string::npos;
  }
  return info;
}

void adjust_entry_points(Module& module, const LoadOptions& options) {
  for (const auto& [name, shape] : options.input_shapes) reshape_input(module, name, shape);
  if (!options.extra_outputs.empty()) expose(module, options.extra_outputs);
}

}  // namespace fuselet
