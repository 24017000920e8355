// Transposed convolution.

#include "ops/layers/transposed_conv.h"

#include <algorithm>
#include <array>

#include "import/onnx/rules/common.h"
#include "import/onnx/table.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

/// From [input channels, output channels / groups, window...] to the layout of `Conv`.
Value conv_weights(Value weights, int64_t groups) {
  require(groups >= 1 && weights.extent(0) % groups == 0, "the weights {} cannot form {} groups",
          weights, groups);
  Shape shape = weights.shape();
  shape[0] /= groups;
  shape.insert(shape.begin(), groups);
  weights = move_axis(reshape(weights, shape), 1, -1);
  shape.assign(weights.shape().begin() + 1, weights.shape().end());
  shape[0] *= groups;
  return reshape(weights, shape);
}

Value conv_transpose(const Node& node) {
  const Value x = channels_last(node[0]);
  const Value weights = conv_weights(node[1], node.integer("group", 1));
  const Conv declared = conv_of(node, x, weights);
  const size_t rank = declared.window.size();
  const std::string_view auto_pad = node.has("auto_pad") ? node.string("auto_pad") : "";
  const Ints extra = node.ints("output_padding", Ints(rank));
  require(extra.size() == rank && std::ranges::min(extra) >= 0,
          "output_padding {} must have {} elements, none negative", extra, rank);
  // Some exporters list the batch and the channels too.
  const Shape wanted = node.ints("output_shape", {});
  require(wanted.empty() || wanted.size() == rank || wanted.size() == rank + 2,
          "output_shape {} must have {} elements", wanted, rank);
  element_count(wanted);

  std::vector<TransposedAxis> axes;
  for (size_t axis = 0; axis < rank; ++axis) {
    const WindowAxis& along = declared.window[axis];
    const Extent input = x.shape()[axis + 1];
    const Extent full = (input - 1) * along.stride + along.span() + extra[axis];
    int64_t crop = along.pad_before;
    Extent extent = full - along.pad_before - along.pad_after;
    if (auto_pad.starts_with("SAME") || !wanted.empty()) {
      extent = wanted.empty() ? input * along.stride : Extent(wanted[wanted.size() - rank + axis]);
      const int64_t total = std::max<int64_t>(full - extent, 0);
      crop = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    axes.push_back({along.stride, along.dilation, crop, extent});
  }
  return channels_first(transposed_conv(x, weights, node[2], axes, declared.groups));
}

constexpr auto transposed_conv_table = std::to_array<Rule>({
    {"ConvTranspose", 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     conv_transpose},
});

}  // namespace

Rules transposed_conv_rules() { return transposed_conv_table; }

}  // namespace fuselet::onnx
