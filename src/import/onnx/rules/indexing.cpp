// Operators that choose elements by their indices: slices, gathers, padding and masks.

#include <algorithm>
#include <array>

#include "import/onnx/table.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/rearrange.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

/// `axes` counted from the front. Throws if one is repeated.
Ints distinct_axes(Value x, Ints axes) {
  std::vector<bool> seen(x.rank());
  for (int64_t& axis : axes) {
    axis = x.axis(axis);
    require(!seen[axis], "axis {} is given twice", axis);
    seen[axis] = true;
  }
  return axes;
}

Value slice_rule(const Node& node) {
  Value x = node[0];
  const Extents starts = node.list(1, "starts");
  const Extents ends = node.list(2, "ends");
  require(std::ssize(starts) <= x.rank(), "there are more starts than {} has axes", x);
  const Ints axes =
      distinct_axes(x, node.list(3, "axes", all_axes(static_cast<int>(starts.size()))));
  const Ints steps = node.list(4, "steps", Ints(starts.size(), 1));
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "the starts {}, ends {}, axes {} and steps {} differ in length", starts, ends, axes, steps);
  for (size_t i = 0; i < axes.size(); ++i) {
    // Unlike in Python, a backward slice from before the first element still takes that.
    x = slice_range(x, axes[i], std::max(starts[i], -x.extent(axes[i])), ends[i], steps[i]);
  }
  return x;
}

Value pad_rule(const Node& node) {
  const Value x = node[0];
  const Ints axes = distinct_axes(x, node.list(3, "axes", all_axes(x.rank())));
  const Extents pads = node.list(1, "pads");
  require(pads.size() == 2 * axes.size(), "the pads {} must have {} elements", pads,
          2 * axes.size());
  Extents before(x.rank());
  Extents after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  const auto border = node.choice<std::optional<Border>>("mode", {{"constant", std::nullopt},
                                                                  {"edge", Border::edge},
                                                                  {"reflect", Border::reflect},
                                                                  {"wrap", Border::wrap}});
  if (border) {
    // Only the constant mode has a value to fill with.
    node.ignore({"value"});
    node.ignore_input(2);
    return pad_with_border(x, before, after, *border);
  }
  Value fill;
  if (node[2] && node[2].size() > 0) {
    fill = reshape(node[2], {});
  } else if (node.has("value")) {
    fill = scalar_like(x, node.real("value", 0));
  }
  return pad(x, std::move(before), std::move(after), fill);
}

Value center_crop_pad(const Node& node) {
  const Value x = node[0];
  const Ints axes = distinct_axes(x, node.ints("axes", all_axes(x.rank())));
  const Extents shape = node.list(1, "shape");
  require(shape.size() == axes.size(), "the shape {} does not fit the axes {}", shape, axes);
  element_count(shape);
  Extents before(x.rank());
  Extents after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Extent growth = shape[i] - x.extent(axes[i]);
    before[axes[i]] = growth / 2;
    after[axes[i]] = growth - growth / 2;
  }
  return pad(x, std::move(before), std::move(after));
}

Value one_hot(const Node& node) {
  const Value values = node[2];
  require(values.shape() == Shape{2}, "the values {} must be a pair", values);
  const int64_t axis = node.integer("axis", -1);
  const Extent depth = node[1].element();
  Value indices = unsqueeze(cast(node[0], DataType::int64), {axis});
  if (node.opset() >= 11) {
    indices = select(less(indices, scalar_like(indices, 0)), indices + depth, indices);
  }
  const Value positions = iota(node.graph(), depth, indices.rank() - 1 - indices.axis(axis));
  return select(equal(indices, positions), slice(values, 0, 1, 1), slice(values, 0, 0, 1));
}

Value triangle(const Node& node) {
  const Value x = node[0];
  const Value diagonals = iota(node.graph(), x.extent(-1)) - iota(node.graph(), x.extent(-2), 1);
  const Value last = node[1] ? reshape(node[1], {}) : scalar_like(diagonals, 0);
  const Value dropped = node.flag("upper", true) ? less(diagonals, last) : less(last, diagonals);
  return select(dropped, scalar_like(x, 0), x);
}

Value reverse_sequence(const Node& node) {
  return reverse_sequences(node[0], node[1], node.integer("batch_axis", 1),
                           node.integer("time_axis", 0));
}

Value extract_features(const Node& node) {
  const Value x = node[0];
  return gather(x.rank() == 1 ? unsqueeze(x, {0}) : x, reshape(node[1], {node[1].size()}), -1);
}

constexpr auto indexing_table = std::to_array<Rule>({
    {"CenterCropPad", 2, "axes", center_crop_pad},
    {"Gather", 2, "axis", [](const Node& n) { return gather(n[0], n[1], n.integer("axis", 0)); }},
    {"OneHot", 3, "axis", one_hot},
    {"Pad", 4, "mode pads value", pad_rule},
    {"ReverseSequence", 2, "batch_axis time_axis", reverse_sequence},
    {"Slice", 5, "axes ends starts", slice_rule},
    {"Trilu", 2, "upper", triangle},
    {"ArrayFeatureExtractor", 2, "", extract_features, machine_learning},
});

}  // namespace

Rules indexing_rules() { return indexing_table; }

}  // namespace fuselet::onnx
