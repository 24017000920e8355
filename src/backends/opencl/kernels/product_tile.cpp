#include "backends/opencl/kernels/product_tile.h"

#include "backends/opencl/code/operands.h"
#include "backends/opencl/code/windows.h"
#include "backends/opencl/kernels/anchors.h"
#include "base/odometer.h"
#include "ops/layers/product.h"

namespace fuselet::opencl {
namespace {

/// A product with one matrix of weights takes all rows of its input as one matrix too.
Extent weight_matrices(const Node& node) {
  const auto* conv = node.op.as<Conv>();
  return conv != nullptr ? Extent(conv->groups)
                         : element_count(leading_axes(node.inputs[1].shape()));
}

}  // namespace

ProductShape product_shape(const Node& node, const Fusion& fusion, const Target& target) {
  const Value y = node.outputs[0];
  ProductShape shape{.rows = row_count(y),
                     .depth = depth_of(node),
                     .columns = y.extent(-1),
                     .input_loads = fusion.loads(node.inputs[0]),
                     .sum_bytes = sum_type(node) == "ulong" ? 8 : 4};
  if (const auto* conv = node.op.as<Conv>()) {
    shape.count = conv->groups;
    shape.columns /= conv->groups;
  } else if (!same(weight_matrices(node), 1)) {
    shape.count = element_count(leading_axes(y.shape()));
    shape.rows = y.extent(-2);
  }
  const bool has_bytes = multiplies_bytes(node, target);
  if (has_bytes && target.limits.dot_products != Dialect::absent) shape.terms_in_a_word = 4;
  // Narrow products would leave the units' tiles mostly empty, and a fused depthwise convolution
  // takes longer than the product anyway.
  if (target.limits.matrix_units != Dialect::absent &&
      (has_bytes || (target.fast_math && is_float(y.dtype()))) && shape.rows.typical() >= 8 &&
      shape.columns.typical() >= 16 && shape.input_loads <= 8)
    shape.terms_in_a_chunk = has_bytes ? 16 : 8;
  return shape;
}

ProductTile::ProductTile(Writer& writer, const Tiling& tiling, WeightMatrices::Order order)
    : shape(product_shape(writer.anchor, writer.fusion, writer.target)),
      weights(writer, writer.anchor, weight_matrices(writer.anchor), order),
      writer_(writer),
      sums_bytes_(order != WeightMatrices::Order::rows && sum_type(writer.anchor) != "float") {
  Code& code = writer.code;
  const int64_t height = tiling.height();
  const Extents tiles{shape.count, ceil_div(shape.rows, height),
                      ceil_div(shape.columns, tiling.width())};
  const Indices tile = code.split(writer.group_index(element_count(tiles)), tiles);
  matrix_ = tile[0];
  weights_matrix = matrix_of(writer.anchor.inputs[1]);
  top = own_top_ = tile[1] * height;
  left = tile[2] * tiling.width();
  // A last tile that would overhang moves up instead, and computes some rows again, so that no load
  // needs a test.
  if (is_surely_at_most(height, shape.rows)) top = code.at_most(top, shape.rows - height + 1);
}

Index ProductTile::matrix_of(Value operand) {
  if (writer_.anchor.op.as<Conv>() != nullptr || same(shape.count, 1)) return matrix_;
  const Extents batch = leading_axes(writer_.anchor.outputs[0].shape());
  const Extents strides = broadcast_strides(leading_axes(operand.shape()), batch);
  const Indices position = writer_.code.split(matrix_, batch);
  Index own;
  for (size_t axis = 0; axis < batch.size(); ++axis) own += position[axis] * strides[axis];
  return own;
}

Spot ProductTile::input(const Spot& row, const Index& term) {
  Code& code = writer_.code;
  const Value x = writer_.anchor.inputs[0];
  const Guard exists = code.within(term, shape.depth, row.guard);
  const auto* conv = writer_.anchor.op.as<Conv>();
  if (exists == never) return {0, never};
  if (conv == nullptr) return {(matrix_of(x) * shape.rows + row.at) * shape.depth + term, exists};
  const Extent channels = x.extent(-1) / conv->groups;
  if (is_pointwise(conv->window))
    return {row.at * x.extent(-1) + matrix_ * channels + term, exists};
  // Without padding, a row of the window is one stretch of memory, however odd the channels are.
  const WindowAxis& wide = conv->window.back();
  const bool is_joined =
      conv->groups == 1 && !is_multiple(channels, 16) && wide == WindowAxis{wide.size, wide.stride};
  const int64_t taps = is_joined ? wide.size : 1;
  const auto [stretch, offset] = same(channels * taps, shape.depth)
                                     ? Code::Division{0, term}
                                     : code.divide(term, channels * taps);
  const Spot pixel =
      source_of(code, conv->window, x, code.split(row.at, pixels_of(writer_.anchor.outputs[0])),
                stretch * taps, exists);
  return {pixel.at * x.extent(-1) + matrix_ * channels + offset, pixel.guard};
}

void ProductTile::finish(const Index& row, const Index& column, std::span<const Scalar> sums) {
  Code& code = writer_.code;
  const Node& node = writer_.anchor;
  const bool is_conv = node.op.as<Conv>() != nullptr;
  const int64_t count = std::ssize(sums);
  const Index run = column.parts(count).whole;
  const Extent runs = ceil_div(shape.columns, count);
  const Guard is_own =
      top == own_top_ ? code.within(row, shape.rows) : code.within(row - own_top_, shape.rows);
  code.when(code.within(run, runs, is_own), [&] {
    const Index pixel = code.index(to_text(row), shape.rows);
    const Index first = code.index(to_text(run), runs) * count;
    std::vector<Writer::Element> elements;
    for (int64_t lane = 0; lane < count; ++lane) {
      const Guard guard = code.within(first + lane, shape.columns);
      const Index channel = first + lane + (is_conv ? matrix_ * shape.columns : Index());
      const Index at =
          (is_conv ? pixel : matrix_ * shape.rows + pixel) * node.outputs[0].extent(-1) + channel;
      const Scalar sum = sums_bytes_ ? weights.without_zero_point(
                                           writer_, sums[lane], weights_matrix, first + lane, guard)
                                     : sums[lane];
      elements.push_back({at, guard, biased(writer_, node, sum, channel, guard)});
    }
    writer_.finish(elements);
  });
}

}  // namespace fuselet::opencl
