// The normalisations.

#include <array>

#include "import/onnx/halves.h"
#include "import/onnx/rules/common.h"
#include "import/onnx/table.h"
#include "ops/layers/normalization.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

Value mean_over(Value x, const Ints& axes) { return reduce(Reduction::mean, x, axes, true); }
double epsilon(const Node& node) { return node.real("epsilon", 1e-5); }

/// The node's axis, and all that follow it.
Ints trailing_axes(const Node& node) {
  Ints axes = all_axes(node[0].rank());
  axes.erase(axes.begin(), axes.begin() + node[0].axis(node.integer("axis", -1)));
  return axes;
}

/// `x` in the type that its statistics are computed in: at least float32, and float64 on request.
Value stashed(const Node& node, Value x) {
  constexpr int64_t float64_in_file = 11;
  const bool doubles = node.integer("stash_type", 1) == float64_in_file;
  return doubles ? cast(widened(x), DataType::float64) : widened(x);
}

/// Applies the node's scale and bias, which have an element for each index of axis 1.
Value scaled_per_channel(const Node& node, Value x) {
  return x * along_axis(node[1], x, 1) + along_axis(node[2], x, 1);
}

Value batch(const Node& node) {
  node.refuse_other_than("training_mode", 0);

  // The momentum only updates the running statistics, in training.
  node.ignore({"momentum"});
  const Value x = node[0];
  if (node.flag("spatial", true))
    return batch_norm(x, 1, node[1], node[2], node[3], node[4], epsilon(node));
  // Each element of a sample has statistics of its own.
  const Extent size = product(x.shape(), 1, x.rank());
  const auto flat = [&](size_t input) { return reshape(node[input], {size}); };
  return reshape(batch_norm(reshape(x, {x.extent(0), size}), 1, flat(1), flat(2), flat(3), flat(4),
                            epsilon(node)),
                 x.shape());
}

Value instance(const Node& node) {
  return scaled_per_channel(node,
                            standardize(node[0], spatial_axes(node[0]), epsilon(node)).scores);
}

Value group(const Node& node) {
  const Value x = node[0];
  const int64_t groups = node.integer("num_groups");
  require(groups > 0 && x.extent(1) % groups == 0, "the channels of {} cannot form {} groups", x,
          groups);
  const Value grouped = reshape(x, {x.extent(0), groups, product(x.shape(), 1, x.rank()) / groups});
  const Value scores =
      cast(standardize(stashed(node, grouped), {2}, epsilon(node)).scores, x.dtype());
  // Before opset 21, the scale and bias are per group.
  if (node.opset() < 21) return reshape(scaled_per_channel(node, scores), x.shape());
  return scaled_per_channel(node, reshape(scores, x.shape()));
}

Values layer_normalization(const Node& node) {
  node.refuse_other_than("stash_type", 1);
  const auto [scores, mean, inverse_deviation] =
      standardize(widened(node[0]), trailing_axes(node), epsilon(node));
  const Value scaled = scores * widened(node[1]);
  return {narrowed(node[2] ? scaled + widened(node[2]) : scaled, node[0].dtype()),
          cast(mean, DataType::float32), cast(inverse_deviation, DataType::float32)};
}

Value root_mean_square(const Node& node) {
  const Value x = stashed(node, node[0]);
  const Value scale = widened(node[1]);
  const Value scores = x * inverse_root_mean_square(x, trailing_axes(node), epsilon(node));
  return narrowed(cast(scores, scale.dtype()) * scale, node[1].dtype());
}

Value mean_variance(const Node& node) {
  const Value x = node[0];
  Ints axes = node.ints("axes", {0, 2, 3});
  if (axes.empty()) axes = all_axes(x.rank());
  const Value centred = x - mean_over(x, axes);
  return centred / (sqrt(mean_over(centred * centred, axes)) + node.real("epsilon", 1e-9));
}

Value unit_length(const Node& node) {
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "p = {} is not supported", p);
  const Value x = node[0];
  const Value total = reduce(Reduction::sum, p == 1 ? compute(ScalarOp::abs, {x}) : x * x,
                             {node.integer("axis", -1)}, true);
  const Value zero = scalar_like(x, 0);
  return select(equal(total, zero), zero, x / (p == 1 ? total : sqrt(total)));
}

Value local_response(const Node& node) {
  const int64_t size = node.integer("size");
  require(size > 0, "the size {} must be positive", size);
  const Value x = node[0];
  // The channels become the only spatial axis of an image, so that pooling can sum over them.
  const Value squares = reshape(x * x, {x.extent(0), x.extent(1), product(x.shape(), 2, x.rank())});
  const WindowAxis window{.size = size, .pad_before = (size - 1) / 2, .pad_after = size / 2};
  const Value means = reshape(emit(Pool{Reduction::mean, {window}, true}, {squares}), x.shape());
  const Value base = means * node.real("alpha", 1e-4) + node.real("bias", 1);
  return x / compute(ScalarOp::pow, {base, scalar_like(x, node.real("beta", 0.75))});
}

constexpr auto normalization_table = std::to_array<Rule>({
    {"BatchNormalization", 5, "epsilon momentum spatial training_mode", batch},
    {"GroupNormalization", 3, "epsilon num_groups stash_type", group},
    {"InstanceNormalization", 3, "epsilon", instance},
    {"LRN", 1, "alpha beta bias size", local_response},
    {"LayerNormalization", 3, "axis epsilon stash_type", layer_normalization},
    {"LpNormalization", 1, "axis p", unit_length},
    {"MeanVarianceNormalization", 1, "axes epsilon", mean_variance},
    {"RMSNormalization", 2, "axis epsilon stash_type", root_mean_square},
    // ONNX Runtime's older name, which it puts in the standard domain.
    {"SimplifiedLayerNormalization", 2, "axis epsilon stash_type", root_mean_square},
});

}  // namespace

Rules normalization_rules() { return normalization_table; }

}  // namespace fuselet::onnx
