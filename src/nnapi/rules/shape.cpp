// Operations that move elements, or look them up.
#include <algorithm>

#include "nnapi/table.h"
#include "ops/concat.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/hashing.h"
#include "ops/lookup.h"
#include "ops/rearrange.h"
#include "ops/view.h"

namespace fuselet::nnapi {
namespace {

Value concatenation(const Operation& op) {
  Values parts;
  for (size_t i = 0; i + 1 < op.input_count(); ++i) parts.push_back(op.like_output(i));
  return concat(std::move(parts), op[op.input_count() - 1].integer());
}

Value packed(const Operation& op) {
  Values parts;
  for (size_t i = 1; i < op.input_count(); ++i) parts.push_back(op[i]);
  require(op[0].integer() >= 0, "the axis {} is negative", op[0].integer());
  return stack(std::move(parts), op[0].integer());
}

Values parts_of(const Operation& op) {
  require(std::cmp_equal(op[2].integer(), op.output_count()),
          "it makes {} parts, but has {} outputs", op[2].integer(), op.output_count());
  return split_evenly(op[0], op[1].integer(), op[2].integer());
}

Value shuffled(const Operation& op) {
  const int axis = op[0].axis(op[2].integer());
  const int64_t groups = op[1].integer();
  Shape apart = op[0].shape();
  require(groups > 0 && apart[axis] % groups == 0, "{} channels cannot form {} groups", apart[axis],
          groups);
  apart[axis] /= groups;
  apart.insert(apart.begin() + axis, groups);
  return reshape(move_axis(reshape(op[0], apart), axis, axis + 1), op[0].shape());
}

Value squeezed(const Operation& op) {
  Ints axes = op.has(1) ? op[1].ints() : all_axes(op[0].rank());
  if (!op.has(1)) std::erase_if(axes, [&](int64_t axis) { return op[0].extent(axis) != 1; });
  return squeeze(op[0], axes);
}

Value transposed(const Operation& op) {
  const Ints axes = all_axes(op[0].rank());
  return transpose(op[0], op.has(1) ? op[1].ints() : Ints(axes.rbegin(), axes.rend()));
}

Value strided_slice(const Operation& op) {
  Value x = op[0];
  for (const size_t i : {1, 2, 3})
    require(op[i].shape() == Shape{x.rank()}, "{} must have an element per dimension of {}", op[i],
            x);
  const Ints begins = op[1].ints();
  const Ints ends = op[2].ints();
  const Ints steps = op[3].ints();
  Ints shrunk;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto is_in = [&](size_t mask) { return (op[mask].integer() >> axis & 1) != 0; };
    const int64_t far = steps[axis] > 0 ? max_elements + 1 : -max_elements - 1;
    x = slice_range(x, axis, is_in(4) ? -far : begins[axis], is_in(5) ? far : ends[axis],
                    steps[axis]);
    if (!is_in(6)) continue;
    require(x.extent(axis) == 1 && steps[axis] > 0,
            "dimension {} can shrink only to one index, with a positive stride", axis);
    shrunk.push_back(axis);
  }
  return squeeze(x, shrunk);
}

Value padded(const Operation& op) {
  const auto [before, after] = margins_of(op[1], op[0].rank());
  return pad(op[0], before, after, op.input_count() > 2 ? cast(op[2], op[0].dtype()) : op.zero());
}

Value mirrored(const Operation& op) {
  const int64_t mode = op[2].integer();
  require(mode == 0 || mode == 1, "there is no mode {}", mode);
  const auto [before, after] = margins_of(op[1], op[0].rank());
  for (int axis = 0; axis < op[0].rank(); ++axis) {
    require(std::max(before[axis], after[axis]) < op[0].extent(axis) + mode,
            "dimension {} of {} is too short for its padding", axis, op[0]);
  }
  return pad_with_border(op[0], before, after, mode == 0 ? Border::reflect : Border::symmetric);
}

Value projected(const Operation& op) {
  enum Type : uint8_t { old_sparse = 1, dense_bits, sparse };
  const Value bits = hash_bits(op.real(0), op[1], op.optional_real(2));
  const int64_t type = op[3].integer();
  require(type >= old_sparse && type <= sparse, "there is no projection {}", type);
  return type == dense_bits ? reshape(bits, {bits.size()}) : hash_buckets(bits, type == sparse);
}

constexpr auto shape_table = std::to_array<Rule>({
    {FUSELET_OPERATION(CHANNEL_SHUFFLE), "FHUS", "Tii>=", 4, shuffled},
    {FUSELET_OPERATION(CONCATENATION), "FHUS", "T*i>T", 4, concatenation},
    {FUSELET_OPERATION(EMBEDDING_LOOKUP), "FHIUS", "IT>=", 0,
     [](const Operation& op) { return rows_of(op[1], op.of_rank(0, 1)); }},
    {FUSELET_OPERATION(EXPAND_DIMS), "FHIUS", "Ti>=", 0,
     [](const Operation& op) { return unsqueeze(op[0], {op[1].integer()}); }},
    {FUSELET_OPERATION(FILL), "FHI", "Is>T", 0,
     [](const Operation& op) { return broadcast_to(op[1], op.of_rank(0, 1).ints()); }},
    {FUSELET_OPERATION(GATHER), "FHIUS", "TiI>=", 0,
     [](const Operation& op) {
       return gather(op[0], op[2], op[1].integer(), NegativeIndex::is_error);
     }},
    {FUSELET_OPERATION(HASHTABLE_LOOKUP), "FIU", "IIT>=U", 0,
     [](const Operation& op) { return look_up(op[0], op[1], op[2]); }},
    {FUSELET_OPERATION(LSH_PROJECTION), "FH", "TNTi>I", 0, projected, true},
    {FUSELET_OPERATION(MIRROR_PAD), "FHIUS", "TIi>=", 0, mirrored},
    {FUSELET_OPERATION(PACK), "FHIUS", "iT>= iT=*>=", 0, packed},
    {FUSELET_OPERATION(PAD), "FHUS", "TI>=", 4, padded},
    {FUSELET_OPERATION(PAD_V2), "FHUS", "TIs>=", 4, padded},
    {FUSELET_OPERATION(RANK), "FHIUSBWVYP", "T>i", 0,
     [](const Operation& op) { return op.graph().scalar(DataType::int32, op[0].rank()); }},
    {FUSELET_OPERATION(RESHAPE), "FHIUS", "TI>=", 4,
     [](const Operation& op) { return reshape(op[0], op[1].ints()); }},
    {FUSELET_OPERATION(REVERSE), "FHIUS", "TI>=", 8,
     [](const Operation& op) { return reverse(op[0], op[1].integer()); }},
    {FUSELET_OPERATION(SLICE), "FHIUS", "TII>=", 0,
     [](const Operation& op) { return slice_box(op[0], op[1], op[2]); }},
    {FUSELET_OPERATION(SPLIT), "FHIUS", "Tii>=*", 0, parts_of},
    {FUSELET_OPERATION(SQUEEZE), "FHUS", "TI>=", 4, squeezed, true},
    {FUSELET_OPERATION(STRIDED_SLICE), "FHUS", "TIIIiii>=", 4, strided_slice},
    {FUSELET_OPERATION(TILE), "FHIUS", "TI>=", 0,
     [](const Operation& op) { return tile(op[0], op[1].ints()); }},
    {FUSELET_OPERATION(TRANSPOSE), "FHUS", "TI>=", 4, transposed, true},
});

}  // namespace

std::span<const Rule> shape_rules() { return shape_table; }

}  // namespace fuselet::nnapi
