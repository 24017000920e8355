// Operators that keep all elements of a tensor, in another shape or order.

#include <algorithm>
#include <array>

#include "import/onnx/rules/common.h"
#include "import/onnx/table.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/rearrange.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

Value reshape_rule(const Node& node) {
  Extents shape = node.list(1, "shape");
  if (!node.flag("allowzero")) {
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] == 0) shape[axis] = node[0].extent(axis);
    }
  }
  return reshape(node[0], std::move(shape));
}

Value flatten(const Node& node) {
  const Value x = node[0];
  const int64_t given = node.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : x.axis(given);
  return reshape(x, {product(x.shape(), 0, axis), product(x.shape(), axis, x.rank())});
}

Value squeeze_rule(const Node& node) {
  const Ints axes = node.list(1, "axes", {});
  // An input that lists no axes squeezes none.
  if (node[1] || !axes.empty()) return squeeze(node[0], axes);
  Extents shape = node[0].shape();
  std::erase(shape, Extent(1));
  return reshape(node[0], std::move(shape));
}

Value transpose_rule(const Node& node) {
  Ints reversed = all_axes(node[0].rank());
  std::ranges::reverse(reversed);
  return transpose(node[0], node.ints("perm", reversed));
}

Value expand(const Node& node) {
  const Extents shape = node.list(1, "shape");
  element_count(shape);
  return broadcast_to(node[0], broadcast_shapes(node[0].shape(), shape));
}

Values split_rule(const Node& node) {
  const int64_t axis = node.integer("axis", 0);
  const int64_t parts = node.output_count();
  require(parts > 0 && node.integer("num_outputs", parts) == parts,
          "num_outputs does not fit its {} outputs", parts);
  Extents sizes = node.list(1, "split", {});
  if (sizes.empty()) {
    const Extent extent = node[0].extent(axis);
    sizes.assign(parts, ceil_div(extent, parts));
    if (node.opset() >= 18) sizes.back() = extent - (parts - 1) * sizes.back();
    require(sizes.back() >= 0, "{} elements do not split into {} parts", extent, parts);
  }
  require(std::ssize(sizes) == parts, "the sizes {} do not fit its {} outputs", sizes, parts);
  return split(node[0], axis, sizes);
}

template <Value (*move)(Value, int64_t, bool)>
Value move_blocks(const Node& node) {
  const bool channel_first = node.choice<bool>("mode", {{"DCR", false}, {"CRD", true}});
  return channels_first(move(channels_last(node[0]), node.integer("blocksize"), channel_first));
}

constexpr auto shape_table = std::to_array<Rule>({
    {"Concat", any_number, "axis",
     [](const Node& n) { return concat(n.inputs(), n.integer("axis")); }},
    {"DepthToSpace", 1, "blocksize mode", move_blocks<depth_to_space>},
    {"Expand", 2, "", expand},
    {"Flatten", 1, "axis", flatten},

    {"Reshape", 2, "allowzero", reshape_rule},
    {"SpaceToDepth", 1, "blocksize mode", move_blocks<space_to_depth>},
    {"Split", 2, "axis num_outputs split", split_rule},
    {"Squeeze", 2, "axes", squeeze_rule},
    {"Tile", 2, "", [](const Node& n) { return tile(n[0], n.list(1, "repeats")); }},
    {"Transpose", 1, "perm", transpose_rule},
    {"Unsqueeze", 2, "axes", [](const Node& n) { return unsqueeze(n[0], n.list(1, "axes")); }},
});

}  // namespace

Rules shape_rules() { return shape_table; }

}  // namespace fuselet::onnx
