// Pooling, over windows and over whole images.

#include <array>

#include "import/onnx/rows/common.h"
#include "import/onnx/table.h"
#include "ops/elementwise.h"

namespace fuselet::onnx {
namespace {

template <Reduction kind>
Value windowed(const Node& node, Value x) {
  return channels_first(pool(node, kind, channels_last(x)));
}

template <Reduction kind>
Value global(const Node& /*node*/, Value x) {
  return reduce(kind, x, spatial_axes(x), true);
}

template <Value (*sum)(const Node&, Value)>
Value norm(const Node& node) {
  const auto p = static_cast<double>(node.integer("p", 2));
  require(p >= 1, "p = {} must be positive", p);
  const Value x = compute(ScalarOp::abs, {widened(node[0])});
  const Value total = sum(node, compute(ScalarOp::pow, {x, scalar_like(x, p)}));
  return cast(compute(ScalarOp::pow, {total, scalar_like(x, 1 / p)}), node[0].dtype());
}

Value max_pool(const Node& node) {
  require(!node.wants(1), "the output Indices is not supported");
  return windowed<Reduction::max>(node, node[0]);
}

constexpr auto rows = std::to_array<Row>({
    {"AveragePool", 1, [](const Node& n) { return windowed<Reduction::mean>(n, n[0]); }},
    {"GlobalAveragePool", 1, [](const Node& n) { return global<Reduction::mean>(n, n[0]); }},
    {"GlobalLpPool", 1, norm<global<Reduction::sum>>},
    {"GlobalMaxPool", 1, [](const Node& n) { return global<Reduction::max>(n, n[0]); }},
    {"LpPool", 1, norm<windowed<Reduction::sum>>},
    {"MaxPool", 1, max_pool},
});

}  // namespace

Rows pooling_rows() { return rows; }

}  // namespace fuselet::onnx
