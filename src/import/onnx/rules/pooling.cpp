// Pooling, over windows and over whole images.

#include <algorithm>
#include <array>

#include "import/onnx/rules/common.h"
#include "import/onnx/table.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/gather.h"
#include "ops/movement/scatter.h"
#include "ops/movement/view.h"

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
  const Value x = compute(ScalarOp::abs, {node[0]});
  const Value total = sum(node, compute(ScalarOp::pow, {x, scalar_like(x, p)}));
  return compute(ScalarOp::pow, {total, scalar_like(x, 1 / p)});
}

/// [output pixels, taps, 1]: the pixels of one image that each window covers, in rising order. The
/// last of a window stands in for its padding.
Value window_pixels(const Node& node, Value x, Shape output) {
  const Ints& sizes = node.ints("kernel_shape");
  Shape input = x.shape();
  input[0] = output[0] = 1;
  const Shape shape{product(output, 1, output.size() - 1), element_count(sizes), 1};
  require_memory(static_cast<int64_t>(byte_count(DataType::int64, shape)));
  Ints pixels;
  for_each_window(input, output, window_of(node, x, sizes), [&](const std::vector<Cell>& cells) {
    for (const Cell& cell : cells) pixels.push_back(cell.pixel);
    pixels.insert(pixels.end(), shape[1] - cells.size(), cells.empty() ? 0 : cells.back().pixel);
  });
  return x.graph().constant(DataType::int64, shape, pixels);
}

/// The flat position in the node's input of each window's first maximum.
Value positions_of_maxima(const Node& node, Value x, Value maxima) {
  Graph& graph = node.graph();
  const Shape image(x.shape().begin() + 1, x.shape().end() - 1);
  const int64_t area = element_count(image);
  const int64_t batch = x.extent(0);
  const int64_t channels = x.extent(-1);
  const Value pixels = window_pixels(node, x, maxima.shape());
  const Value cells = gather(reshape(x, {batch, area, channels}), squeeze(pixels, {2}), 1);
  const Value loses = less(cells, reshape(maxima, {batch, pixels.extent(0), 1, channels}));
  const Value last = scalar_like(pixels, static_cast<double>(area - 1));
  Value first = reduce(Reduction::min, select(loses, last, pixels), {2}, false);
  if (node.flag("storage_order")) {
    Ints reversed = all_axes(static_cast<int>(image.size()));
    std::ranges::reverse(reversed);
    const Value by_columns =
        transpose(reshape(iota(graph, area), permuted(image, reversed)), reversed);
    first = gather(reshape(by_columns, {area}), first, 0);
  }
  const Value planes = reshape(iota(graph, batch * channels), {batch, 1, channels});
  return reshape(planes * static_cast<double>(area) + first, maxima.shape());
}

Values max_pool(const Node& node) {
  const Value x = channels_last(node[0]);
  const Value maxima = pool(node, Reduction::max, x);
  if (node.wants(1)) {
    return {channels_first(maxima), channels_first(positions_of_maxima(node, x, maxima))};
  }
  // This attribute only affects the indices.
  node.ignore({"storage_order"});
  return {channels_first(maxima)};
}

/// The smallest input that the node's windows would pool to the shape of `x`.
Shape unpooled_shape(const Node& node, Value x) {
  const Window window = window_of(node, channels_last(x), node.ints("kernel_shape"));
  Shape shape = x.shape();
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const WindowAxis& along = window[axis];
    const int64_t overhang = along.span() - along.pad_before - along.pad_after;
    shape[axis + 2] = checked_add(checked_mul(shape[axis + 2] - 1, along.stride), overhang);
  }
  return shape;
}

Value max_unpool(const Node& node) {
  const Value x = node[0];
  require(node[1].shape() == x.shape(), "the indices {} must have the shape of {}", node[1], x);
  // The window only serves to infer a shape that is not given.
  if (node[2]) node.ignore({"kernel_shape", "pads", "strides"});
  Shape shape = node[2] ? Shape(node.list(2, "output_shape")) : unpooled_shape(node, x);
  const int64_t size = element_count(shape);
  // A scatter skips a negative index, which must be an error here as one past the end is.
  const Value past_the_end = scalar_like(node[1], static_cast<double>(size));
  const Value indices = select(less(node[1], scalar_like(node[1], 0)), past_the_end, node[1]);
  const Value zeros = broadcast_to(scalar_like(x, 0), {size});
  return reshape(emit(Scatter{}, {zeros, indices, x}), shape);
}

constexpr auto pooling_table = std::to_array<Rule>({
    {"AveragePool", 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
     [](const Node& n) { return windowed<Reduction::mean>(n, n[0]); }},
    {"GlobalAveragePool", 1, "", [](const Node& n) { return global<Reduction::mean>(n, n[0]); }},
    {"GlobalLpPool", 1, "p", norm<global<Reduction::sum>>},
    {"GlobalMaxPool", 1, "", [](const Node& n) { return global<Reduction::max>(n, n[0]); }},
    {"LpPool", 1, "auto_pad ceil_mode dilations kernel_shape p pads strides",
     norm<windowed<Reduction::sum>>},
    {"MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
     max_pool},
    {"MaxUnpool", 3, "kernel_shape pads strides", max_unpool},
    {"NhwcMaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads strides",
     [](const Node& n) { return pool(n, Reduction::max, n[0]); }, microsoft},
});

}  // namespace

Rules pooling_rules() { return pooling_table; }

}  // namespace fuselet::onnx
