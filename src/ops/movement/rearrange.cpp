#include "ops/movement/rearrange.h"

#include <algorithm>

#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

/// The pixels in a block of the image `x`.
int64_t block_area(Value x, int64_t block) {
  require(x.rank() == 4, "{} must have 4 axes", x);
  require(block >= 1, "the block size {} must be positive", block);
  return checked_mul(block, block);
}

/// The index within `extent` that `index` repeats.
int64_t border_source(Border border, int64_t index, int64_t extent) {
  if (border == Border::edge || extent == 1) return std::clamp<int64_t>(index, 0, extent - 1);
  const auto phase = [&](int64_t period) { return (index % period + period) % period; };
  if (border == Border::wrap) return phase(extent);
  const bool doubles_ends = border == Border::symmetric;
  const int64_t period = doubles_ends ? 2 * extent : 2 * extent - 2;
  return std::min(phase(period), period - phase(period) - (doubles_ends ? 1 : 0));
}

/// The `count` indices of `axis` from `first`, which lie outside it.
Value margin(Value x, int axis, Extent first, Extent count, Border border) {
  require(x.extent(axis) > 0, "axis {} of {} has no elements to pad with", axis, x);
  const Extent extent = x.extent(axis);
  if (!extent.is_fixed() && (border == Border::edge || count < extent)) {
    const bool is_before = first < 0;
    if (border == Border::edge) return slice(x, axis, is_before ? Extent() : extent - 1, count, 0);
    if (border == Border::wrap) return slice(x, axis, is_before ? extent - count : Extent(), count);
    const int64_t skipped = border == Border::reflect ? 1 : 0;
    return slice(x, axis, is_before ? count - 1 + skipped : extent - 1 - skipped, count, -1);
  }
  require_memory(checked_mul(count, sizeof(int64_t)));
  Ints sources(count);
  for (int64_t i = 0; i < count; ++i) sources[i] = border_source(border, first + i, x.extent(axis));
  return gather(x, x.graph().constant(DataType::int64, {count}, sources), axis);
}

void require_block(Value x, const Shape& block) {
  require(std::ssize(block) < x.rank() && element_count(block) > 0, "the block {} does not fit {}",
          block, x);
}

}  // namespace

Value depth_to_space(Value x, int64_t block, bool channel_first) {
  const int64_t area = block_area(x, block);
  require(x.extent(3) % area == 0, "the channels of {} do not fill blocks of size {}", x, block);
  const Extent batch = x.extent(0);
  const Extent height = x.extent(1);
  const Extent width = x.extent(2);
  const int64_t channels = x.extent(3) / area;
  const Value spread =
      channel_first ? transpose(reshape(x, {batch, height, width, channels, block, block}),
                                {0, 1, 4, 2, 5, 3})
                    : move_axis(reshape(x, {batch, height, width, block, block, channels}), 3, 2);
  return reshape(spread, {batch, height * block, width * block, channels});
}

Value space_to_depth(Value x, int64_t block, bool channel_first) {
  const int64_t area = block_area(x, block);
  require(x.extent(1) % block == 0 && x.extent(2) % block == 0,
          "the image {} does not divide into blocks of size {}", x, block);
  const Extent rows = x.extent(1) / block;
  const Extent columns = x.extent(2) / block;
  const Value blocks = reshape(x, {x.extent(0), rows, block, columns, block, x.extent(3)});
  const Value moved =
      transpose(blocks, channel_first ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 1, 3, 2, 4, 5});
  return reshape(moved, {x.extent(0), rows, columns, x.extent(3) * area});
}

Value tile(Value x, const Extents& repeats) {
  require(std::ssize(repeats) == x.rank() &&
              std::ranges::all_of(repeats, [](Extent count) { return count >= 0; }),
          "the repeats {} do not fit {}", repeats, x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Extents shape = x.shape();
    shape[axis] *= repeats[axis];
    x = reshape(slice(unsqueeze(x, {axis}), axis, 0, repeats[axis], 0), std::move(shape));
  }
  return x;
}

Value diagonal_matrix(Value diagonal, Value rest) {
  const Extent rows = rest.rank() == 0 ? diagonal.extent(-1) : rest.extent(-2);
  const Extent columns = rest.rank() == 0 ? rows : rest.extent(-1);
  require(diagonal.extent(-1) == std::min(rows, columns), "{} is no diagonal of {}", diagonal,
          rest);
  Graph& graph = diagonal.graph();
  return select(equal(iota(graph, rows, 1), iota(graph, columns)),
                unsqueeze(diagonal, {rows <= columns ? -1 : -2}), rest);
}

Value reverse_sequences(Value x, Value lengths, int64_t batch_axis, int64_t sequence_axis) {
  Ints order{x.axis(batch_axis), x.axis(sequence_axis)};
  require(order[0] != order[1] && lengths.shape() == Extents{x.extent(batch_axis)},
          "{} must have a length for each sequence along axis {} of {}", lengths, sequence_axis, x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != order[0] && axis != order[1]) order.push_back(axis);
  }
  const Value steps = iota(x.graph(), x.extent(sequence_axis));
  const Value ends = unsqueeze(cast(lengths, DataType::int64), {1});
  const Value sources = select(less(steps, ends), ends - 1 - steps, steps);
  x = transpose(x, order);
  return transpose(gather(x, select_along(x, sources, 1, NegativeIndex::is_error)), inverse(order));
}

Value pad_with_border(Value x, const Extents& before, const Extents& after, Border border) {
  const auto crops = [](Extents amounts) {
    for (Extent& amount : amounts) amount = std::min<Extent>(amount, 0);
    return amounts;
  };
  x = pad(x, crops(before), crops(after));
  for (int axis = 0; axis < x.rank(); ++axis) {
    Values parts;
    if (before[axis] > 0) parts.push_back(margin(x, axis, -before[axis], before[axis], border));
    parts.push_back(x);
    if (after[axis] > 0) parts.push_back(margin(x, axis, x.extent(axis), after[axis], border));
    x = concat(std::move(parts), axis);
  }
  return x;
}

Value space_to_batch(Value x, const Shape& block, Extents before, Extents after, Value fill) {
  require_block(x, block);
  for (Extents* side : {&before, &after}) {
    side->insert(side->begin(), 0);
    side->resize(x.rank());
  }
  x = pad(x, before, after, fill);
  for (int64_t axis = std::ssize(block); axis > 0; --axis) {
    const int64_t cells = block[axis - 1];
    require(x.extent(axis) % cells == 0, "the padded input {} does not divide into blocks of {}", x,
            block);
    Extents shape = x.shape();
    shape[axis] /= cells;
    Extents apart = shape;
    apart.insert(apart.begin() + axis + 1, cells);
    shape[0] *= cells;
    x = reshape(move_axis(reshape(x, std::move(apart)), axis + 1, 0), std::move(shape));
  }
  return x;
}

Value batch_to_space(Value x, const Shape& block) {
  require_block(x, block);
  require(x.extent(0) % element_count(block) == 0, "the batch of {} does not fill blocks of {}", x,
          block);
  for (int64_t axis = 1; axis <= std::ssize(block); ++axis) {
    const int64_t cells = block[axis - 1];
    Extents shape = x.shape();
    shape[0] /= cells;
    Extents apart = shape;
    apart.insert(apart.begin(), cells);
    shape[axis] *= cells;
    x = reshape(move_axis(reshape(x, std::move(apart)), 0, axis + 1), std::move(shape));
  }
  return x;
}

Value reverse(Value x, int64_t axis) {
  return slice(x, axis, x.extent(axis) - 1, x.extent(axis), -1);
}

Values split_evenly(Value x, int64_t axis, int64_t count) {
  require(count > 0 && x.extent(axis) % count == 0,
          "axis {} of {} does not split into {} equal parts", axis, x, count);
  return split(x, axis, Extents(count, x.extent(axis) / count));
}

Value slice_box(Value x, Value starts, Value sizes) {
  require(starts.size() == x.rank() && sizes.size() == x.rank(),
          "the start {} and the size {} must have an element per axis of {}", starts, sizes, x);
  const Extents corner = starts.elements();
  const Extents counts = sizes.elements();
  Value box = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Extent start = corner[axis];
    require(start >= 0 && start <= x.extent(axis), "the start {} lies outside {}", corner, x);
    box = slice(box, axis, start, counts[axis] == -1 ? x.extent(axis) - start : counts[axis]);
  }
  return box;
}

}  // namespace fuselet
