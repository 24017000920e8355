#include "onnxruntime/kernel.h"

#include <algorithm>
#include <set>

namespace fuselet::plugin::ort {
namespace {

std::size_t digest_of(std::span<const std::byte> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

/// Only the graph's own values know whether they are constant or have a default.
Subgraph subgraph_of(const Host& host, const OrtGraph* graph, const OrtNode* fused) {
  Subgraph part{.nodes = host.nodes(graph), .outputs = host.outputs(fused)};
  std::map<std::string_view, const OrtValueInfo*> values;
  for (const OrtNode* node : part.nodes) {
    for (const OrtValueInfo* input : host.reads(node)) values.emplace(host.name(input), input);
  }
  for (const OrtValueInfo* input : host.inputs(fused)) {
    const auto read = values.extract(host.name(input));
    if (read && !host.is_constant(read.mapped())) part.inputs.push_back(read.mapped());
  }
  return part;
}

}  // namespace

bool Kernel::Default::is(std::span<const std::byte> bytes, const Shape& given) {
  if (given != shape) return false;
  if (bytes.data() == address && is_kept_there) return true;
  if (digest_of(bytes) != digest) return false;
  if (bytes.data() == address) is_kept_there = true;
  return true;
}

Kernel::Kernel(const Host& host, const Settings& settings, const OrtGraph* graph,
               const OrtNode* fused)
    : Kernel(host, settings, graph, fused, subgraph_of(host, graph, fused)) {}

Kernel::Kernel(const Host& host, const Settings& settings, const OrtGraph* graph,
               const OrtNode* fused, const Subgraph& part)
    : OrtNodeComputeInfo{.ort_version_supported = api_version},
      host_(host),
      model_(write_model(host, graph, part).load(settings.load)) {
  std::map<std::string_view, std::size_t> positions;
  for (std::size_t i = 0; const OrtValueInfo* input : host.inputs(fused))
    positions.emplace(host.name(input), i++);
  // Required inputs come first and in the model's order, where a run finds them soonest.
  Values inputs = part.inputs;
  std::ranges::stable_partition(inputs, [&](auto* input) { return !host.default_of(input); });
  for (const OrtValueInfo* value : inputs) {
    Input& input = inputs_.emplace_back();
    input.name = host.name(value);
    input.position = positions.at(input.name);
    const OrtValue* tensor = host.default_of(value);
    if (tensor == nullptr) continue;
    Default& initial = *(input.initial = std::make_unique<Default>());
    host.describe(tensor, initial.shape);
    initial.digest = digest_of(host.bytes(tensor));
    initial.address = host.bytes(tensor).data();
  }
  for (const OrtValueInfo* output : part.outputs)
    output_types_.push_back(data_type(host.declared(output).element_type));

  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    auto& kernel = static_cast<Kernel&>(*self);
    return kernel.host_.guard([&] { kernel.run(context); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
}

void Kernel::run(OrtKernelContext* context) {
  std::unique_ptr<Runner> runner;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    runner = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!runner) runner = std::make_unique<Runner>(Runner{model_.session()});
  run(context, *runner);
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(runner));
}

void Kernel::run(OrtKernelContext* context, Runner& runner) {
  const OrtApi& api = host_.api;
  runner.inputs.resize(inputs_.size());
  std::size_t count = 0;
  for (Input& input : inputs_) {
    const auto* tensor =
        host_.get<const OrtValue*>(api.KernelContext_GetInput, context, input.position);
    TensorView& view = runner.inputs[count];
    const std::optional<DataType> dtype = data_type(host_.describe(tensor, view.shape));
    if (!dtype) throw Error("input \"" + input.name + "\" is no tensor of plain numbers");
    if (input.initial && input.initial->is(host_.bytes(tensor), view.shape)) continue;
    view.name = input.name;
    view.dtype = *dtype;
    view.data = host_.get<const void*>(api.GetTensorData, tensor);
    ++count;
  }
  const auto allocate = [this, context](std::size_t index, DataType dtype, const Shape& shape) {
    if (dtype != output_types_[index]) {
      throw Error("output \"" + model_.outputs()[index].name + "\" is " +
                  std::string(name_of(dtype)) + ", but the host expects another type");
    }
    auto* tensor = host_.get<OrtValue*>(host_.api.KernelContext_GetOutput, context, index,
                                        shape.data(), shape.size());
    return host_.get<void*>(host_.api.GetTensorMutableData, tensor);
  };
  runner.session.run_into(std::span(runner.inputs).first(count), allocate);
}

}  // namespace fuselet::plugin::ort
