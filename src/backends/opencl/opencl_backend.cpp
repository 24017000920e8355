#include "backends/opencl/opencl_backend.h"

#include <algorithm>
#include <array>

#include "backends/opencl/code/windows.h"
#include "backends/opencl/compiler.h"
#include "backends/opencl/device/memory.h"
#include "backends/opencl/kernels/anchors.h"
#include "backends/opencl/kernels/fourier_kernel.h"
#include "graph/extent_list.h"
#include "ops/detection/detection.h"
#include "ops/layers/frame.h"
#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/layers/resize.h"
#include "ops/math/counting.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/sorting.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/scatter.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/cache.h"
#include "ops/sequence/scan.h"
#include "ops/signal/fourier.h"

namespace fuselet {
namespace opencl {
namespace {

/// Indices are 32-bit, and some reach beyond their tensor before they are tested.
constexpr int64_t most_elements = int64_t{1} << 30;

constexpr std::array operators{Concat::name,
                               Conv::name,
                               Elementwise::name,
                               Fourier::name,
                               Gather::name,
                               MatMul::name,
                               Offsets::name,
                               Pad::name,
                               Pool::name,
                               QuantizedSoftmax::name,
                               Reduce::name,
                               Resize::name,
                               Softmax::name,
                               Standardize::name,
                               StridedCopy::name,
                               SampleFrame::name,
                               Accumulate::name,
                               AppendTokens::name,
                               Attention::name,
                               BlockGather::name,
                               BlockMatMul::name,
                               Detect::name,
                               ExtentList::name,
                               Iota::name,
                               NonMaxSuppression::name,
                               ReadCache::name,
                               RmsNormalize::name,
                               Rotary::name,
                               Scan::name,
                               Scatter::name,
                               TopK::name};

std::string type_fault(DataType dtype, const DeviceLimits& limits) {
  if (dtype == DataType::float64 || dtype == DataType::bfloat16 || is_complex(dtype))
    return text("there are no OpenCL kernels for {}", dtype);
  return size_of(dtype) == 8 && !limits.has_long ? "the device has no 64-bit integers" : "";
}

std::string window_fault(const Window& window, Value x) {
  Extent padded = x.extent(0) * x.extent(-1);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const WindowAxis& along = window[axis];
    const int64_t margins =
        along.open_padding != SamePadding::none ? along.span() : along.pad_before + along.pad_after;
    const Extent extent = x.shape()[axis + 1] + margins + (along.ceil_mode ? along.stride : 0);
    if ((padded *= extent) > most_elements / 2 * 3)
      return "its padded input is too large for 32-bit indices";
  }
  return {};
}

std::string operand_fault(const Node& node, const DeviceLimits& limits) {
  Values tensors = node.inputs;
  tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
  std::erase(tensors, Value());
  for (const Value tensor : tensors) {
    if (tensor.size() == 0) return "a tensor is empty";
    if (std::string fault = type_fault(tensor.dtype(), limits); !fault.empty()) return fault;
    if (tensor.size() > most_elements ||
        tensor.type().bytes() > limits.buffer_bytes - padded_bytes(1))
      return text("{} is larger than the device can allocate or index", tensor);
  }
  const auto* op = node.op.as<Elementwise>();
  for (const Instruction& instruction :
       op != nullptr ? std::span(op->program.code) : std::span<const Instruction>()) {
    const bool is_wide = instruction.op == ScalarOp::quantize && size_of(instruction.type) > 2;
    if (std::string fault = type_fault(is_wide ? DataType::int64 : instruction.type, limits);
        !fault.empty())
      return fault;
  }
  return {};
}

/// Empty if the device can run the node.
std::string fault_of(const Node& node, const Target& target) {
  if (std::ranges::count(operators, node.op->name()) == 0)
    return text("there is no OpenCL kernel for {}", node.op->name());
  if (std::string fault = operand_fault(node, target.limits); !fault.empty()) return fault;
  if (const auto* op = node.op.as<Conv>()) return window_fault(op->window, node.inputs[0]);
  if (const auto* op = node.op.as<Pool>()) return window_fault(op->window, node.inputs[0]);
  if (node.op.as<Fourier>() != nullptr) return fourier_fault(node, target.limits);
  if (node.op.as<QuantizedSoftmax>() != nullptr) return type_fault(DataType::int64, target.limits);
  if (node.op.as<Attention>() != nullptr) return attention_fault(node, target);
  if (node.op.as<TopK>() != nullptr) return top_k_fault(node, target);
  if (node.op.as<Detect>() != nullptr || node.op.as<NonMaxSuppression>() != nullptr)
    return suppression_fault(node, target);
  if (node.op.as<BlockMatMul>() != nullptr) {
    const auto is_known = [](Value x) { return x.constant() != nullptr; };
    return std::ranges::all_of(std::span(node.inputs).subspan(1, 3), is_known)
               ? ""
               : "its weights are computed at run time";
  }
  const auto* scan = node.op.as<Scan>();
  if (scan == nullptr) return {};
  for (const Node& inner : scan->body.graph->nodes()) {
    if (std::string fault = operand_fault(inner, target.limits); !fault.empty()) return fault;
  }
  return scan_fault(node, target);
}

class OpenclBackend final : public DeviceBackend {
 public:
  explicit OpenclBackend(Target target) : target_(std::move(target)) {}

  [[nodiscard]] std::string_view name() const override { return "opencl"; }

  [[nodiscard]] std::optional<Refusal> refusal(const Node& node) const override {
    std::string fault = fault_of(node, target_);
    return fault.empty() ? std::nullopt : std::optional(Refusal{std::move(fault)});
  }

  [[nodiscard]] std::vector<CompiledStage> compile(std::span<const Stage> stages,
                                                   WeightCache& weights) const override {
    if (stages.empty()) return {};
    return compile_stages(target_, stages, weights);
  }

  [[nodiscard]] DeviceMemoryPtr allocate(int64_t bytes) const override {
    return Memory::allocate(target_.device, padded_bytes(std::max<int64_t>(bytes, 1)));
  }
  [[nodiscard]] DeviceMemoryPtr import_dma_buf(int descriptor, int64_t bytes) const override {
    return Memory::over_dma_buf(target_.device, descriptor, bytes);
  }
  [[nodiscard]] bool reaches(const DeviceMemory& memory) const override {
    return static_cast<const Memory&>(memory).device().context() == target_.device->context();
  }

 private:
  Target target_;
};

}  // namespace

Target target_for(std::string_view choice, cl_context context) {
  const std::shared_ptr<const Device> device = Device::open(choice, context);
  return {device, &family_of(device->info()), device->limits(),
          DiskCache(DiskCache::usual_folder())};
}

}  // namespace opencl

std::unique_ptr<DeviceBackend> make_opencl_backend(opencl::Target target) {
  return std::make_unique<opencl::OpenclBackend>(std::move(target));
}

}  // namespace fuselet
