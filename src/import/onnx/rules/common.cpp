#include "import/onnx/rules/common.h"

#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/quantization/dynamic_range.h"
#include "ops/quantization/quantize.h"

namespace fuselet::onnx {
namespace {

enum class AutoPad : uint8_t { not_set, valid, same_upper, same_lower };

}  // namespace

Window window_of(const Node& node, Value x, const Ints& sizes) {
  const size_t rank = sizes.size();
  require(rank > 0 && x.shape().size() == rank + 2,
          "the window {} does not fit an input of rank {}", sizes, x.rank());
  const auto list = [&](std::string_view name, size_t count, int64_t fallback) {
    Ints given = node.ints(name, {});
    if (given.empty()) given.assign(count, fallback);
    require(given.size() == count, "{} {} must have {} elements", name, given, count);
    return given;
  };
  const Ints strides = list("strides", rank, 1);
  const Ints dilations = list("dilations", rank, 1);
  const Ints pads = list("pads", 2 * rank, 0);
  const auto auto_pad = node.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::not_set},
                                                          {"", AutoPad::not_set},
                                                          {"VALID", AutoPad::valid},
                                                          {"SAME_UPPER", AutoPad::same_upper},
                                                          {"SAME_LOWER", AutoPad::same_lower}});
  // With auto_pad, the specification's extents are the same in either mode.
  const bool ceil_mode = node.flag("ceil_mode");
  const bool has_pads = pads != Ints(2 * rank);
  Window window;
  for (size_t axis = 0; axis < rank; ++axis) {
    WindowAxis along{.size = sizes[axis], .stride = strides[axis], .dilation = dilations[axis]};
    if (auto_pad == AutoPad::not_set) {
      along.pad_before = pads[axis];
      along.pad_after = pads[rank + axis];
      along.ceil_mode = ceil_mode;
    } else if (auto_pad != AutoPad::valid) {
      along.pad_to_same(x.shape()[axis + 1], auto_pad == AutoPad::same_lower);
    }
    if (has_pads && along.open_padding != SamePadding::none)
      along = along.over(x.shape()[axis + 1]);
    // Exporters leave zeros, or the very padding that auto_pad stands for, beside it.
    require(!has_pads || (along.pad_before == pads[axis] && along.pad_after == pads[rank + axis]),
            "the attribute pads {} contradicts auto_pad", pads);
    window.push_back(along);
  }
  return window;
}

Value channels_last(Value x) { return move_axis(x, 1, -1); }
Value channels_first(Value x) { return move_axis(x, -1, 1); }

Ints spatial_axes(Value x) {
  Ints axes = all_axes(x.rank());
  axes.erase(axes.begin(), axes.begin() + x.axis(1) + 1);
  return axes;
}

Value as_real(Value x) { return is_float(x.dtype()) ? x : cast(x, DataType::float64); }

Value softsign(Value x) { return x / (compute(ScalarOp::abs, {x}) + 1); }

Value thresholded_relu(Value x, double threshold) {
  return select(less(scalar_like(x, threshold), x), x, scalar_like(x, 0));
}

Value along_axis(Value vector, Value x, int64_t axis) {
  require(vector.size() == x.extent(axis),
          "{} must have an element for each index of axis {} of {}", vector, axis, x);
  Extents shape(x.rank() - x.axis(axis), 1);
  shape[0] = vector.size();
  return reshape(vector, std::move(shape));
}

Value per_row(Value parameter) {
  const bool is_vector = parameter && parameter.rank() == 1 && parameter.size() != 1;
  return is_vector ? unsqueeze(parameter, {1}) : parameter;
}

Value along_softmax_axis(const Node& node, Value x, int64_t opset,
                         FunctionRef<Value(Value, int64_t)> function) {
  if (opset >= 13) return function(x, node.integer("axis", -1));
  const int axis = x.axis(node.integer("axis", 1));
  Extents joined(x.shape().begin(), x.shape().begin() + axis);
  joined.push_back(product(x.shape(), axis, x.rank()));
  return reshape(function(reshape(x, std::move(joined)), axis), x.shape());
}

Conv conv_of(const Node& node, Value x, Value weights) {
  require(weights.rank() >= 3, "the weights {} must have at least 3 axes", weights);
  const Ints sizes(weights.shape().begin() + 1, weights.shape().end() - 1);
  const Ints declared = node.ints("kernel_shape", {});
  require(declared.empty() || declared == sizes,
          "kernel_shape is {}, but that of the weights is {}", declared, sizes);
  return {window_of(node, x, sizes), node.integer("group", 1)};
}

Value pool(const Node& node, Reduction kind, Value x) {
  return emit(
      Pool{kind, window_of(node, x, node.ints("kernel_shape")), node.flag("count_include_pad")},
      {x});
}

Value inverse_root_mean_square(Value x, const Ints& axes, double epsilon) {
  return 1 / compute(ScalarOp::sqrt, {reduce(Reduction::mean, x * x, axes, true) + epsilon});
}

Standardized standardize(Value x, const Ints& axes, double epsilon) {
  const Value mean = reduce(Reduction::mean, x, axes, true);
  const Value centred = x - mean;
  const Value inverse_deviation = inverse_root_mean_square(centred, axes, epsilon);
  return {centred * inverse_deviation, mean, inverse_deviation};
}

Values quantize_to_own_range(Value x) {
  const Values found = x.graph().add(RangeParameters{}, {x});
  return {quantize(x, found[0], found[1]), found[0], found[1]};
}

Value gemm(const Node& node, Value a, Value b, Value c) {
  require(b.rank() == 2 && (node.opset() >= 29 ? a.rank() > 0 : a.rank() == 2),
          "{} and {} must be matrices", a, b);
  if (node.flag("transA") && a.rank() > 1) a = move_axis(a, -1, -2);
  const MatMul op{.transposed_weights = node.flag("transB")};
  const Extent columns = b.extent(op.transposed_weights ? 0 : 1);
  Extents shape = a.shape();
  shape.back() = columns;
  a = with_rank(a, std::max(a.rank(), 2));
  require(!c || broadcast_shapes(shape, c.shape()) == shape, "{} does not broadcast to {}", c,
          shape);
  const double alpha = node.real("alpha", 1);
  const bool is_bias = c && alpha == 1 && is_float(a.dtype()) && c.size() == columns &&
                       (c.rank() == 0 || c.extent(-1) == columns);
  if (is_bias) return reshape(emit(op, {a, b, reshape(c, {columns}), {}, {}}), shape);
  Value result = cast(reshape(emit(op, {a, b, {}, {}, {}}), shape), a.dtype());
  if (alpha != 1) result = result * alpha;
  return c ? result + c : result;
}

}  // namespace fuselet::onnx
