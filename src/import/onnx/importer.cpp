#include "import/onnx/importer.h"
#include <unordered_map>

#include "import/onnx/functions.h"
#include "import/onnx/metadata.h"
#include "import/onnx/sequence_parts.h"
#include "import/onnx/tensor.h"

namespace fuselet {
namespace onnx {
namespace {

TensorInfo describe(const ValueMessage& value, bool is_input) {
  TensorInfo info{.name = std::string(value.name),
                  .shape = value.shape.value_or(Shape{}),
                  .has_rank = value.shape.has_value()};
  require(value.container.empty(), "the type \"{}\" is not supported", value.container);
  // Users expose an inner tensor by adding an output that has only a name.
  if (is_input || value.element_type != 0) info.dtype = element_type(value.element_type);
  Shape smallest = info.shape;
  for (int axis = 0; axis < std::ssize(smallest); ++axis) {
    if (smallest[axis] >= 0) continue;
    info.dynamic_axes.push_back(axis);
    info.axis_names.resize(smallest.size());
    info.axis_names[axis] = value.axis_names[axis];
    smallest[axis] = 1;
  }
  TensorType{info.dtype, std::move(smallest)}.validate();
  return info;
}

/// An initializer that is also an input is only that input's default.
void offer_defaults(const GraphMessage& graph, Function& main, Module& module) {
  std::unordered_map<std::string_view, const ValueMessage*> inputs;
  for (const ValueMessage& input : graph.inputs) inputs.emplace(input.name, &input);
  for (LocalId id = 0; id < std::ssize(main.locals); ++id) {
    Local& local = main.locals[id];
    if (!local.constant || !inputs.contains(local.name)) continue;
    // The declared type may be missing, or one that only weights can have.
    ValueMessage declared = *inputs[local.name];
    declared.element_type = 0;
    note_fault(module, text("input \"{}\"", local.name), [&] {
      module.info.optional_inputs.emplace_back(describe(declared, false)).dtype = local.type.dtype;
      module.entry_points[0].defaults.push_back(id);
      local.is_default = true;
    });
  }
}

Module make_module(const FilePtr& file, const std::filesystem::path& path) {
  ModelMessage model = read_model(file->bytes());
  const auto storage = std::make_shared<Storage>(file, path);
  Module module{
      .info = {.format = "onnx", .properties = model.properties, .metadata = model.metadata}};
  note_fault(module, {}, [&] { spell_out_sequences(model, storage->names); });
  import_functions(model, storage, module);
  module.files = storage->files();
  EntryPoint& entry = module.entry_points.emplace_back();
  entry.function = module.functions.size() - 1;
  Function& main = module.functions.back();
  offer_defaults(model.graph, main, module);
  for (size_t next = 0; const ValueMessage& input : model.graph.inputs) {
    if (next == main.inputs.size() || main.locals[main.inputs[next]].name != input.name) continue;
    ++next;
    note_fault(module, text("input \"{}\"", input.name),
               [&] { entry.inputs.push_back(describe(input, true)); });
  }
  describe_pictures(model, entry.inputs);
  module.info.external_files = storage->locations();
  require(!model.graph.outputs.empty() || !module.refusal.empty(), "the graph has no outputs");
  for (const ValueMessage& output : model.graph.outputs) {
    note_fault(module, text("output \"{}\"", output.name),
               [&] { entry.outputs.push_back(describe(output, false)); });
  }
  describe_ultralytics(model, entry.inputs, entry.outputs);
  return module;
}

}  // namespace
}  // namespace onnx

bool looks_like_onnx(std::span<const std::byte> bytes) { return onnx::starts_as_model(bytes); }

Module import_onnx(const FilePtr& file, const std::filesystem::path& path) {
  return onnx::make_module(file, path);
}

}  // namespace fuselet
