#include "backends/opencl/opencl_backend.h"

#include <algorithm>
#include <array>

#include "backends/opencl/compiler.h"
#include "backends/opencl/fourier_kernel.h"
#include "ops/layers/frame.h"
#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/layers/resize.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/view.h"
#include "ops/signal/fourier.h"

namespace fuselet {
namespace opencl {
namespace {

/// Indices are 32-bit, and some reach beyond their tensor before they are tested.
constexpr int64_t most_elements = int64_t{1} << 30;

constexpr std::array operators{
    Concat::name,     Conv::name,    Elementwise::name, Fourier::name,     Gather::name,
    MatMul::name,     Offsets::name, Pad::name,         Pool::name,        QuantizedSoftmax::name,
    Reduce::name,     Resize::name,  Softmax::name,     Standardize::name, StridedCopy::name,
    SampleFrame::name};

bool is_unsupported(DataType dtype) {
  return dtype == DataType::float64 || dtype == DataType::bfloat16 || is_complex(dtype);
}

std::string window_fault(const Window& window, Value x) {
  double padded = static_cast<double>(x.extent(0) * x.extent(-1));
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const WindowAxis& along = window[axis];
    padded *= static_cast<double>(x.shape()[axis + 1] + along.pad_before + along.pad_after +
                                  (along.ceil_mode ? along.stride : 0));
  }
  return padded > 1.5 * most_elements ? "its padded input is too large for 32-bit indices" : "";
}

/// Empty if the device can run the node.
std::string fault_of(const Node& node, const DeviceLimits& limits) {
  if (std::ranges::count(operators, node.op->name()) == 0)
    return text("there is no OpenCL kernel for {}", node.op->name());
  Values tensors = node.inputs;
  tensors.push_back(node.outputs[0]);
  std::erase(tensors, Value());
  for (const Value tensor : tensors) {
    if (tensor.size() == 0) return "a tensor is empty";
    if (is_unsupported(tensor.dtype()))
      return text("there are no OpenCL kernels for {}", tensor.dtype());
    if (tensor.size() > most_elements || padded_bytes(tensor.type().bytes()) > limits.buffer_bytes)
      return text("{} is larger than the device can allocate or index", tensor);
  }
  if (const auto* op = node.op.as<Elementwise>()) {
    for (const Instruction& instruction : op->program.code) {
      if (is_unsupported(instruction.type))
        return text("there are no OpenCL kernels for {}", instruction.type);
    }
  }
  if (const auto* op = node.op.as<Conv>()) return window_fault(op->window, node.inputs[0]);
  if (const auto* op = node.op.as<Pool>()) return window_fault(op->window, node.inputs[0]);
  return node.op.as<Fourier>() != nullptr ? fourier_fault(node, limits) : "";
}

class OpenclBackend final : public DeviceBackend {
 public:
  explicit OpenclBackend(Target target) : target_(std::move(target)) {}

  [[nodiscard]] std::string_view name() const override { return "opencl"; }

  [[nodiscard]] std::optional<Refusal> refusal(const Node& node) const override {
    std::string fault = fault_of(node, target_.limits);
    return fault.empty() ? std::nullopt : std::optional(Refusal{std::move(fault)});
  }

  [[nodiscard]] std::vector<CompiledStage> compile(std::span<const Stage> stages,
                                                   WeightCache& weights) const override {
    if (stages.empty()) return {};
    return compile_stages(target_, stages, weights);
  }

 private:
  Target target_;
};

}  // namespace

Target target_for(std::string_view choice) {
  const std::shared_ptr<const Device> device = Device::open(choice);
  return {device, &family_of(device->info()), device->limits(),
          DiskCache(DiskCache::usual_folder())};
}

}  // namespace opencl

std::unique_ptr<DeviceBackend> make_opencl_backend(opencl::Target target) {
  return std::make_unique<opencl::OpenclBackend>(std::move(target));
}

}  // namespace fuselet
