// Operators that take tensors apart, join them or pad them.
#include <algorithm>
#include <bit>

#include "import/tflite/table.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/rearrange.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

Value concatenation(const Operation& op) {
  using Options = schema::ConcatenationOptionsT;
  Values parts;
  for (size_t i = 0; i < op.input_count(); ++i) {
    // Scalars join to a vector.
    parts.push_back(with_rank(op.like_output(i), std::max(op[i].rank(), 1)));
  }
  return op.activate(concat(std::move(parts), op.option(&Options::axis)),
                     op.option(&Options::activation));
}

Value pack(const Operation& op) {
  Values parts;
  for (size_t i = 0; i < op.input_count(); ++i) parts.push_back(op.like_output(i));
  return stack(std::move(parts), op.option(&schema::PackOptionsT::axis));
}

Values unpack(const Operation& op) {
  const int64_t axis = op.option(&schema::UnpackOptionsT::axis);
  Values parts = split_evenly(op[0], axis, std::ssize(op.declared().outputs));
  for (Value& part : parts) part = squeeze(part, {axis});
  return parts;
}

/// One size may be -1, for what is left.
Values split_v(const Operation& op) {
  const int64_t axis = op[2].integer();
  Extents sizes = op[1].elements();
  if (const auto open = std::ranges::find(sizes, Extent(-1)); open != sizes.end()) {
    *open = 0;
    Extent left = op[0].extent(axis);
    for (const Extent size : sizes) left -= size;
    *open = left;
  }
  return split(op[0], axis, sizes);
}

/// Slices the elements that lie less than `length` from `begin`, which counts from the end if it is
/// negative. A negative step needs a negative length.
Value slice_from(Value x, int64_t axis, Extent begin, Extent length, int64_t step) {
  const Extent extent = x.extent(axis);
  if (begin < 0) begin += extent;
  begin =
      step > 0 ? std::clamp<Extent>(begin, 0, extent) : std::clamp<Extent>(begin, -1, extent - 1);
  // To `slice_range`, a negative position would count from the end once more.
  const auto position = [&](Extent at) { return at < 0 ? -extent - 1 : at; };
  return slice_range(x, axis, position(begin), position(begin + length), step);
}

/// Python's indexing. Bit i of each mask says what kind of index entry i is.
Value strided_slice(const Operation& op) {
  using Options = schema::StridedSliceOptionsT;
  const int64_t count = op[1].size();
  require(op[2].size() == count && op[3].size() == count && count < 32,
          "the bounds {} and {} and the steps {} must have one length, below 32", op[1], op[2],
          op[3]);
  const Extents begins = op[1].elements();
  const Extents ends = op[2].elements();
  const Ints steps = op[3].ints();
  const auto mask_of = [&](int32_t Options::* field) {
    return static_cast<uint32_t>(op.option(field)) & ((1U << count) - 1);
  };
  const uint32_t ellipsis = mask_of(&Options::ellipsis_mask);
  const uint32_t new_axes = mask_of(&Options::new_axis_mask) & ~ellipsis;
  require(std::popcount(ellipsis) <= 1, "there is more than one ellipsis");
  const uint32_t shrunk = mask_of(&Options::shrink_mask);
  const uint32_t open_begins = mask_of(&Options::begin_mask);
  const uint32_t open_ends = mask_of(&Options::end_mask);
  const bool ends_are_lengths = op.option(&Options::end_is_offset);
  const int64_t unnamed = op[0].rank() - (count - std::popcount(ellipsis | new_axes));
  require(unnamed >= 0, "there are more indices than {} has axes", op[0]);

  Value x = op[0];
  Extents shape;
  int64_t axis = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto is_in = [&](uint32_t mask) { return (mask >> i & 1U) != 0; };
    if (is_in(ellipsis)) {
      for (int64_t left = unnamed; left > 0; --left) shape.push_back(x.extent(axis++));
    } else if (is_in(new_axes)) {
      shape.push_back(1);
    } else if (is_in(shrunk)) {
      const Extent first = steps[i] < 0 ? -1 : 0;
      x = slice(x, axis, checked_index(is_in(open_begins) ? first : begins[i], x.extent(axis)), 1);
      ++axis;
    } else {
      const Extent far = steps[i] > 0 ? max_elements + 1 : -max_elements - 1;
      const Extent begin = is_in(open_begins) ? -far : begins[i];
      x = ends_are_lengths && !is_in(open_ends)
              ? slice_from(x, axis, begin, ends[i], steps[i])
              : slice_range(x, axis, begin, is_in(open_ends) ? far : ends[i], steps[i]);
      shape.push_back(x.extent(axis++));
    }
  }
  shape.insert(shape.end(), x.shape().begin() + axis, x.shape().end());
  return reshape(x, std::move(shape));
}

Value reversed(const Operation& op) {
  Value x = op[0];
  for (const int64_t axis : op[1].ints()) x = reverse(x, axis);
  return x;
}

Value constant_pad(const Operation& op) {
  const Value x = op[0];
  auto [before, after] = margins_of(op[1], x.rank());
  return pad(x, std::move(before), std::move(after), op.has(2) ? op.like_output(2) : op.zero());
}

Value gather_rule(const Operation& op) {
  using Options = schema::GatherOptionsT;
  return gather_batched(op[0], op[1], op.option(&Options::axis), op.option(&Options::batch_axes),
                        NegativeIndex::is_error);
}

Value reversed_sequences(const Operation& op) {
  using Options = schema::ReverseSequenceOptionsT;
  return reverse_sequences(op[0], op[1], op.option(&Options::batch_axis),
                           op.option(&Options::sequence_axis));
}

Value mirror_pad(const Operation& op) {
  using enum schema::MirrorMode;
  const auto mode = op.option(&schema::MirrorPadOptionsT::mode);
  require(mode == reflect || mode == symmetric, "there is no mode {}", static_cast<int>(mode));
  const auto [before, after] = margins_of(op[1], op[0].rank());
  return pad_with_border(op[0], before, after,
                         mode == reflect ? Border::reflect : Border::symmetric);
}

constexpr Rule slice_table[] = {
    {"CONCATENATION", concatenation},
    {"GATHER", gather_rule},
    {"MATRIX_DIAG", [](const Operation& op) { return diagonal_matrix(op[0], op.zero()); }},
    {"MATRIX_SET_DIAG", [](const Operation& op) { return diagonal_matrix(op[1], op[0]); }},
    {"MIRROR_PAD", mirror_pad},
    {"PACK", pack},
    {"PAD", constant_pad},
    {"PADV2", constant_pad},
    {"REVERSE_SEQUENCE", reversed_sequences},
    {"REVERSE_V2", reversed},
    {"SLICE", [](const Operation& op) { return slice_box(op[0], op[1], op[2]); }},
    {"SPLIT",
     [](const Operation& op) {
       return split_evenly(op[1], op[0].integer(), std::ssize(op.declared().outputs));
     }},
    {"SPLIT_V", split_v},
    {"STRIDED_SLICE", strided_slice},
    {"TILE", [](const Operation& op) { return tile(op[0], op[1].elements()); }},
    {"UNPACK", unpack},
};

}  // namespace

std::span<const Rule> slice_rules() { return slice_table; }

}  // namespace fuselet::tflite
