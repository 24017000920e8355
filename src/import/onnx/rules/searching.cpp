// Operators that rank, count or filter elements. The size of most results depends on the data.

#include <array>

#include "import/onnx/table.h"
#include "ops/detection/suppression.h"
#include "ops/math/counting.h"
#include "ops/math/elementwise.h"
#include "ops/math/sorting.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

Values top_k(const Node& node) {
  // An unsorted result may have any order, so the sorted one serves for both.
  node.ignore({"sorted"});
  const int64_t axis = node.integer("axis", -1);
  const TopK op{node[1] ? node[1].integer() : node.integer("k"), node.flag("largest", true)};
  Values outputs = node.graph().add(op, {move_axis(node[0], axis, -1)});
  for (Value& output : outputs) output = move_axis(output, -1, axis);
  return outputs;
}

/// One of the prelude's results, cut to the count in its first result.
Value found(const Node& node, size_t results, size_t which) {
  const auto prelude = std::span(node.inputs()).last(results);
  return slice(prelude[which], 0, 0, prelude[0].element());
}

Value nonzero(const Node& node) {
  return transpose(unravel(found(node, FindTrue::output_count, 1), node[0].shape()), {1, 0});
}

/// The first input, as a vector unless the node names an axis.
Value along_its_axis(const Node& node) {
  return node.has("axis") ? node[0] : reshape(node[0], {node[0].size()});
}

Values find_chosen(const Node& node) {
  // `compress` reads these.
  node.ignore({"axis"});
  node.ignore_input(0);
  require(node[1].rank() == 1, "the condition {} must be a vector", node[1]);
  return node.graph().add(FindTrue{}, {node[1]});
}

Value compress(const Node& node) {
  return gather(along_its_axis(node), found(node, FindTrue::output_count, 1),
                node.integer("axis", 0));
}

Values find_distinct(const Node& node) {
  return node.graph().add(Distinct{node.flag("sorted", true)},
                          {move_axis(along_its_axis(node), node.integer("axis", 0), 0)});
}

Values unique(const Node& node) {
  const Value firsts = found(node, Distinct::output_count, 2);
  return {gather(along_its_axis(node), firsts, node.integer("axis", 0)), firsts, node[2],
          found(node, Distinct::output_count, 3)};
}

Values suppress_boxes(const Node& node) {
  const auto given = [&](size_t input) { return node[input] && node[input].size() > 0; };
  Suppression rule;
  if (given(2)) rule.limit = node[2].integer();
  if (given(3)) rule.max_overlap = static_cast<float>(node[3].real());
  if (given(4)) rule.min_score = just_above(node[4].real());
  require(rule.max_overlap >= 0 && rule.max_overlap <= 1, "iou_threshold {} must be from 0 to 1",
          rule.max_overlap);
  Value boxes = node[0];
  if (node.flag("center_point_box")) {
    const Values parts = split(boxes, -1, {2, 2});
    boxes = concat({parts[0] - parts[1] * 0.5, parts[0] + parts[1] * 0.5}, -1);
  }
  return node.graph().add(NonMaxSuppression{rule}, {boxes, node[1]});
}

constexpr auto searching_table = std::to_array<Rule>({
    {"Compress", 2, "axis", compress, {}, {FindTrue::output_count, find_chosen}},

    {"NonMaxSuppression",
     5,
     "center_point_box",
     [](const Node& n) { return found(n, NonMaxSuppression::output_count, 1); },
     {},
     {NonMaxSuppression::output_count, suppress_boxes}},
    {"NonZero",
     1,
     "",
     nonzero,
     {},
     {FindTrue::output_count, [](const Node& n) { return find_nonzero(n[0]); }}},
    {"TopK", 2, "axis k largest sorted", top_k},
    {"Unique", 1, "axis sorted", unique, {}, {Distinct::output_count, find_distinct}},
});

}  // namespace

Rules searching_rules() { return searching_table; }

}  // namespace fuselet::onnx
