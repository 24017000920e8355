// Sequences and optional values. A sequence takes the place of three inputs or outputs: see
// `spell_out_sequences`. An optional value is its element, or else a tensor that marks its absence.
#include <algorithm>

#include "import/onnx/halves.h"
#include "import/onnx/table.h"
#include "import/onnx/tensor.h"
#include "ops/movement/tensor_list.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

TensorList list_of(const Node& node) { return TensorList::stored_in(node[0], node[1], node[2]); }
Values parts_of(const TensorList& list) { return {list.elements, list.table, list.sizes}; }

Values split_to_sequence(const Node& node) {
  const Value x = node[0];
  const int64_t axis = node.integer("axis", 0);
  const bool keeps_axis = node.flag("keepdims", true) || node[1];
  const bool has_one_size = !node[1] || node[1].rank() == 0;
  const int64_t size = has_one_size && node[1] ? node[1].integer() : 1;
  require(size > 0, "split is {}, but must be positive", size);
  if (has_one_size && size == 1) return parts_of(TensorList::of_slices(x, axis, keeps_axis));
  Extents sizes;
  if (has_one_size) {
    const int64_t count = ceil_div(x.extent(axis), size);
    node.graph().count_unrolled(count, 1);
    sizes.assign(count, size);
    if (count > 0) sizes.back() = x.extent(axis) - (count - 1) * size;
  } else {
    sizes = node.list(1, "split");
  }
  const Values parts = split(x, axis, sizes);
  return parts_of(parts.empty() ? TensorList::empty(node.graph(), x.dtype())
                                : TensorList::of(parts));
}

Values row_of_element(const Node& node) { return {list_of(node).row_at(node[3])}; }
Value element_at(const Node& node) { return list_of(node).at(node[3], node[4]); }

Values row_of_whole(const Node& node) {
  return {list_of(node).joined_row(node.integer("axis"), node.flag("new_axis"))};
}
Value whole_of(const Node& node) {
  return list_of(node).joined(node.integer("axis"), node.flag("new_axis"), node[3]);
}

/// No model has a use for so many axes that are all empty.
TensorType absent_type() { return {DataType::boolean, Shape(8, 0)}; }
bool is_absent(Value x) { return !x || same(x.type(), absent_type()); }

Values optional_of(const Node& node) {
  // It only tells what an absent element would have been.
  node.ignore({"type"});
  if (node[0]) return node.inputs();
  return Values(node.output_count(),
                node.graph().add_constant(absent_type(), Constant::copy_of({})));
}

Values element_of(const Node& node) {
  require(!is_absent(node[0]), "the optional value has no element");
  return node.inputs();
}

Value has_element(const Node& node) {
  const bool has = !node.inputs().empty() && !is_absent(node[0]);
  return node.graph().scalar(DataType::boolean, has ? 1 : 0);
}

Values identity_rule(const Node& node) {
  require(std::ssize(node.inputs()) == node.output_count(),
          "it must have as many inputs as outputs");
  return node.inputs();
}

constexpr auto sequence_table = std::to_array<Rule>({
    {"ConcatFromSequence", 3, "axis new_axis", whole_of, {}, {1, row_of_whole}},
    {"Identity", 3, "", identity_rule},
    {"Optional", 3, "type", optional_of},
    {"OptionalGetElement", 3, "", element_of},
    {"OptionalHasElement", 3, "", has_element},
    {"SequenceAt", 4, "", element_at, {}, {1, row_of_element}},
    {"SequenceConstruct", any_number, "",
     [](const Node& n) { return parts_of(TensorList::of(n.inputs())); }},
    {"SequenceEmpty", 0, "dtype",
     [](const Node& n) {
       return parts_of(TensorList::empty(n.graph(), element_type(n.integer("dtype", 1))));
     }},
    {"SequenceErase", 4, "", [](const Node& n) { return parts_of(list_of(n).without(n[3])); }},
    {"SequenceInsert", 5, "", [](const Node& n) { return parts_of(list_of(n).with(n[3], n[4])); }},
    {"SequenceLength", 3, "", [](const Node& n) { return list_of(n).length(); }},
    {"SplitToSequence", 2, "axis keepdims", split_to_sequence},
});

}  // namespace

Rules sequence_rules() { return sequence_table; }

}  // namespace fuselet::onnx
