#include "backends/cpu/layers/layer.h"

#include "base/budget.h"
#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/math/reduce.h"
#include "ops/quantization/blocks.h"

namespace fuselet::cpu {
namespace {

/// A layer makes tables along its axes before the plan's memory is known. Of an image, it may hold
/// only a band.
void require_room(const Node& node) {
  for (const Value x : {node.inputs[0], node.outputs[0]}) {
    for (const Extent extent : x.shape()) require_memory(extent.seen() * element_size(x));
  }
  if (is_product(node)) require_memory(node.inputs[1].type().bytes().seen());
}

Coverage with_node(Coverage coverage, const Node& node) {
  require_room(node);
  coverage.nodes.push_back(&node);
  return coverage;
}

std::optional<Refusal> check_product(const Node& node) {
  const Value x = node.inputs[0];
  const Value weights = node.inputs[1];
  const bool halves = x.dtype() == DataType::int16;
  if (x.dtype() != DataType::float32 && !is_8_bit(x.dtype()) && !halves) return refuse_type(x);
  if (is_integer(x.dtype()) && !is_8_bit(weights.dtype())) return refuse_type(weights);
  if (node.outputs[0].dtype() == DataType::int64) return Refusal{"its sums may need 64 bits"};
  if (halves && node.inputs[3] && !node.inputs[3].constant())
    return Refusal{"its 16-bit zero point is computed at run time"};
  if (node.op.as<Conv>() != nullptr && node.inputs[4] && !node.inputs[4].constant())
    return Refusal{"its weights' zero points are computed at run time"};
  for (const int which : {0, 1}) {
    const Value zero_point = node.inputs[which + 3];
    if (zero_point && zero_point.dtype() != node.inputs[which].dtype())
      return refuse_type(zero_point);
  }
  return {};
}

}  // namespace

Layer::Layer(const Request& request, const OpenGeometry& shape, Epilogue::Kind kind,
             Coverage earlier)
    : target_(request.target),
      coverage_(with_node(std::move(earlier), request.node)),
      geometry_(shape.bound({})),
      epilogue_(request, kind, coverage_),
      input_size_(element_size(request.node.inputs[0])),
      output_size_(element_size(epilogue_.output())),
      open_geometry_(shape) {}

void Layer::bind(const Binding& binding, ScratchLayout& scratch) {
  geometry_ = open_geometry_.bound(binding);
  epilogue_.bind(binding);
  schedule_ = choose_schedule(binding, scratch);
  schedule_.cycles += epilogue_.cycles();
}

LayerOffer make_layer(const Request& request, const Coverage& earlier) {
  const Node& node = request.node;
  if (node.op.as<Pool>() != nullptr || node.op.as<Reduce>() != nullptr)
    return make_pool_layer(request, earlier);
  if (node.op.as<Softmax>() != nullptr || node.op.as<Standardize>() != nullptr ||
      node.op.as<RmsNormalize>() != nullptr) {
    return make_row_layer(request, earlier);
  }
  if (node.op.as<BlockMatMul>() != nullptr) return make_block_layer(request, earlier);
  if (!is_product(node)) return Refusal{"it is no layer"};
  const Value x = node.inputs[0];
  const Value y = node.outputs[0];
  const auto* conv = node.op.as<Conv>();
  if (std::optional<Refusal> refusal = check_product(node)) return std::move(*refusal);
  const bool is_late = !node.inputs[1].constant() || (node.inputs[2] && !node.inputs[2].constant());
  if (conv == nullptr) {
    if (auto layer = make_blend_layer(request, earlier)) return layer;
    const bool has_late_zero_points = node.inputs[4] && !node.inputs[4].constant();
    if ((is_late && is_float(x.dtype())) || has_late_zero_points ||
        node.inputs[1].size() != x.extent(-1) * y.extent(-1))
      return make_batched_matmul_layer(request, earlier);
    if (auto layer = make_narrow_float_layer(request, earlier)) return layer;
    return make_gemm_layer(request, OpenGeometry::of_rows(row_count(y), x.extent(-1), y.extent(-1)),
                           1, earlier);
  }
  if (conv->window.size() > 3) return Refusal{"its window has more than three axes"};

  const OpenGeometry geometry = OpenGeometry::of(x.shape(), y.shape(), conv->window);
  if (conv->groups == 1 && !is_late) {
    if (auto layer = make_winograd_layer(request, geometry, earlier)) return layer;
    if (auto layer = make_row_winograd_layer(request, geometry, earlier)) return layer;
  }
  const int64_t group_inputs = node.inputs[1].extent(-1);
  if (is_float(x.dtype()) && conv->groups > 1 && x.extent(-1) == y.extent(-1) &&
      group_inputs < request.target.kernels.lanes &&
      request.target.kernels.lanes % group_inputs == 0 &&
      geometry.window[Geometry::depth] == WindowAxis{})
    return make_float_depthwise_layer(request, geometry, earlier);
  // With many outputs for each input channel, a GEMM per group fills its vectors.
  const bool depthwise = conv->groups > 1 && conv->groups == x.extent(-1) &&
                         y.extent(-1) < conv->groups * request.target.kernels.lanes &&
                         geometry.window[Geometry::depth] == WindowAxis{};
  if (!depthwise) return make_gemm_layer(request, geometry, conv->groups, earlier);
  return is_float(x.dtype()) ? make_float_depthwise_layer(request, geometry, earlier)
                             : make_integer_depthwise_layer(request, geometry, earlier);
}

}  // namespace fuselet::cpu
