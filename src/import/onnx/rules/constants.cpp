// Operators that make a tensor from attributes, shapes and scalars.

#include <array>
#include <numbers>

#include "import/onnx/table.h"
#include "import/onnx/tensor.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

template <class Wide>
Value vector_of(const Node& node, DataType dtype, const std::vector<Wide>& elements) {
  return node.graph().constant(dtype, {std::ssize(elements)}, elements);
}

Value constant(const Node& node) {
  Graph& graph = node.graph();
  if (node.has("value_float")) return graph.scalar(DataType::float32, node.real("value_float", 0));
  if (node.has("value_floats"))
    return vector_of(node, DataType::float32, node.reals("value_floats"));
  if (node.has("value_int"))
    return graph.constant(DataType::int64, {}, Ints{node.integer("value_int")});
  if (node.has("value_ints")) return vector_of(node, DataType::int64, node.ints("value_ints"));
  return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
}

Value constant_of_shape(const Node& node) {
  const Value fill =
      node.has("value") ? node.tensor("value") : node.graph().scalar(DataType::float32, 0);
  const Extents shape = node.list(0, "shape");
  element_count(shape);
  return broadcast_to(reshape(fill, {}), shape);
}

Value eye_like(const Node& node) {
  const Value x = node[0];
  require(x.rank() == 2, "{} must be a matrix", x);
  Graph& graph = node.graph();
  const Value diagonal = graph.constant(DataType::int64, {}, Ints{node.integer("k", 0)});
  return cast(equal(iota(graph, x.extent(1)) - iota(graph, x.extent(0), 1), diagonal),
              node.has("dtype") ? element_type(node.integer("dtype")) : x.dtype());
}

Value shape_of(const Node& node) {
  return slice_range(node.graph().extents(DataType::int64, {node[0].rank()}, node[0].shape()), 0,
                     node.integer("start", 0), node.integer("end", node[0].rank()));
}

Value size(const Node& node) { return node.graph().extents(DataType::int64, {}, {node[0].size()}); }

/// `a0 - a1 * cos(t) + a2 * cos(2 * t)`, as t goes once around.
Value cosine_window(const Node& node, double a0, double a1, double a2) {
  const int64_t length = node[0].integer();
  const Value steps = cast(iota(node.graph(), length), DataType::float64);
  const auto period = static_cast<double>(node.flag("periodic", true) ? length : length - 1);
  const Value angle = steps * (2 * std::numbers::pi) / period;
  return cast(a0 - compute(ScalarOp::cos, {angle}) * a1 + compute(ScalarOp::cos, {angle * 2}) * a2,
              element_type(node.integer("output_datatype", 1)));
}

Value hamming_window(const Node& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.real("alpha", 0.54), node.real("beta", 0.46), 0);
}

Value range_rule(const Node& node) {
  // No error accumulates, since each element is computed from its index in float32 or better.
  node.ignore({"stash_type"});
  return range(node[0], node[1], node[2], RangeCount::float64);
}

constexpr auto constant_table = std::to_array<Rule>({
    {"BlackmanWindow", 1, "output_datatype periodic",
     [](const Node& n) { return cosine_window(n, 0.42, 0.5, 0.08); }},
    {"Constant", 0, "sparse_value value value_float value_floats value_int value_ints", constant},
    {"ConstantOfShape", 1, "value", constant_of_shape},
    {"EyeLike", 1, "dtype k", eye_like},
    {"HammingWindow", 1, "alpha beta output_datatype periodic", hamming_window},
    {"HannWindow", 1, "output_datatype periodic",
     [](const Node& n) { return cosine_window(n, 0.5, 0.5, 0); }},
    {"Range", 3, "stash_type", range_rule},
    {"Shape", 1, "end start", shape_of},
    {"Size", 1, "", size},
});

}  // namespace

Rules constant_rules() { return constant_table; }

}  // namespace fuselet::onnx
