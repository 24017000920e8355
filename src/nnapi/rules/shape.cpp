// Operations that move elements, or look them up.
#include <algorithm>

#include "nnapi/table.h"
#include "ops/math/elementwise.h"
#include "ops/math/hashing.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/lookup.h"
#include "ops/movement/rearrange.h"
#include "ops/movement/view.h"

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
  const Value bits = hash_bits(op.real(0), op[1], op.has(2) ? op.real(2) : Value{});
  const int64_t type = op[3].integer();
  require(type >= old_sparse && type <= sparse, "there is no projection {}", type);
  return type == dense_bits ? reshape(bits, {bits.size()}) : hash_buckets(bits, type == sparse);
}

const Rule shape_table[] = {
    {FUSELET_OPERATION(CHANNEL_SHUFFLE), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input, {"groups", types::int32_scalar}, axis_input},
                     .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = shuffled},
    {FUSELET_OPERATION(CONCATENATION), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {{"parts", types::main, one_or_more}, axis_input},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = concatenation},
    {FUSELET_OPERATION(EMBEDDING_LOOKUP),
     .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {{"lookups", types::int32}, {"values", types::main}},
                     .outputs = {same_scale_output}}},
     .lower = [](const Operation& op) { return rows_of(op[1], op.of_rank(0, 1)); }},
    {FUSELET_OPERATION(EXPAND_DIMS), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {main_input, axis_input}, .outputs = {same_scale_output}}},
     .lower = [](const Operation& op) { return unsqueeze(op[0], {op[1].integer()}); }},
    {FUSELET_OPERATION(FILL), .main_types = types::floats | types::int32,
     .signatures = {{.inputs = {{"shape", types::int32}, {"value", types::element_scalar}},
                     .outputs = {main_output}}},
     .lower = [](const Operation& op) { return broadcast_to(op[1], op.of_rank(0, 1).ints()); }},
    {FUSELET_OPERATION(GATHER), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {main_input, axis_input, {"indices", types::int32}},
                     .outputs = {same_scale_output}}},
     .lower =
         [](const Operation& op) {
           return gather(op[0], op[2], op[1].integer(), NegativeIndex::is_error);
         }},
    {FUSELET_OPERATION(HASHTABLE_LOOKUP),
     .main_types = types::float32 | types::quant8_unsigned | types::int32,
     .signatures =
         {{.inputs = {{"lookups", types::int32}, {"keys", types::int32}, {"values", types::main}},
           .outputs = {same_scale_output, {"hits", types::quant8_unsigned}}}},
     .lower = [](const Operation& op) { return look_up(op[0], op[1], op[2]); }},
    {FUSELET_OPERATION(LSH_PROJECTION), .main_types = types::floats,
     .signatures = {{.inputs = {{"hash seeds", types::main},
                                {"input", types::floats | types::int32 | types::quant8_unsigned},
                                {"weights", types::main},
                                {"projection type", types::int32_scalar}},
                     .outputs = {{"output", types::int32}}}},
     .lower = projected, .has_optional_inputs = true},
    {FUSELET_OPERATION(MIRROR_PAD), .main_types = types::floats | types::quant8 | types::int32,
     .signatures =
         {{.inputs = {main_input, {"padding", types::int32}, {"mode", types::int32_scalar}},
           .outputs = {same_scale_output}}},
     .lower = mirrored},
    {FUSELET_OPERATION(PACK), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {axis_input, {"first part", types::main}},
                     .trailing_inputs = {{"other parts", types::main_same_scale, one_or_more}},
                     .outputs = {same_scale_output}}},
     .lower = packed},
    {FUSELET_OPERATION(PAD), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input, {"padding", types::int32}},
                     .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = padded},
    {FUSELET_OPERATION(PAD_V2), .main_types = types::floats | types::quant8,
     .signatures =
         {{.inputs = {main_input, {"padding", types::int32}, {"value", types::element_scalar}},
           .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = padded},
    {FUSELET_OPERATION(RANK),
     .main_types = types::floats | types::quant8 | types::quant8_symmetric |
                   types::quant8_per_channel | types::quant16_unsigned | types::quant16_symmetric |
                   types::int32 | types::bool8,
     .signatures = {{.inputs = {main_input}, .outputs = {{"rank", types::int32_scalar}}}},
     .lower = [](const Operation& op) { return op.graph().scalar(DataType::int32, op[0].rank()); }},
    {FUSELET_OPERATION(RESHAPE), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {main_input, {"shape", types::int32}},
                     .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = [](const Operation& op) { return reshape(op[0], op[1].ints()); }},
    {FUSELET_OPERATION(REVERSE), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {main_input, {"axis", types::int32}},
                     .outputs = {same_scale_output}}},
     .max_rank = 8, .lower = [](const Operation& op) { return reverse(op[0], op[1].integer()); }},
    {FUSELET_OPERATION(SLICE), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {main_input, {"begins", types::int32}, {"sizes", types::int32}},
                     .outputs = {same_scale_output}}},
     .lower = [](const Operation& op) { return slice_box(op[0], op[1], op[2]); }},
    {FUSELET_OPERATION(SPLIT), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {main_input, axis_input, {"count", types::int32_scalar}},
                     .outputs = {{"parts", types::main_same_scale, one_or_more}}}},
     .lower = parts_of},
    {FUSELET_OPERATION(SQUEEZE), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input, {"axes", types::int32}},
                     .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = squeezed, .has_optional_inputs = true},
    {FUSELET_OPERATION(STRIDED_SLICE), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input,
                                {"begins", types::int32},
                                {"ends", types::int32},
                                {"strides", types::int32},
                                {"begin mask", types::int32_scalar},
                                {"end mask", types::int32_scalar},
                                {"shrink mask", types::int32_scalar}},
                     .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = strided_slice},
    {FUSELET_OPERATION(TILE), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {main_input, {"multiples", types::int32}},
                     .outputs = {same_scale_output}}},
     .lower = [](const Operation& op) { return tile(op[0], op[1].ints()); }},
    {FUSELET_OPERATION(TRANSPOSE), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input, {"permutation", types::int32}},
                     .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = transposed, .has_optional_inputs = true},
};

}  // namespace

std::span<const Rule> shape_rules() { return shape_table; }

}  // namespace fuselet::nnapi
