// Operations that pick a tensor's elements, or add to its edges.
#include <algorithm>

#include "functions/call.h"
#include "ops/detection/suppression.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/sorting.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/rearrange.h"
#include "ops/movement/view.h"

namespace fuselet::functions {

Value lowered(const Slice& op, const Call& call) {
  call.takes(1, 1);
  require(op.step != 0, "the step must not be 0");
  return call.result(slice_range(call.real(0), op.axis, op.start, op.stop, op.step), true);
}

Value lowered(const Pad& op, const Call& call) {
  call.takes(1, 1);
  const Value x = call.real(0);
  for (const Shape& amounts : {op.before, op.after}) {
    require(std::ssize(amounts) == x.rank() &&
                std::ranges::none_of(amounts, [](int64_t amount) { return amount < 0; }),
            "{} must have an amount of 0 or more for each axis of {}", amounts, call[0]);
  }
  if (known(op.mode, Pad::Mode::wrap, "mode") == Pad::Mode::constant)
    return call.result(pad(x, op.before, op.after, scalar_like(x, op.value)), true);
  constexpr std::array borders{Border::edge, Border::reflect, Border::symmetric, Border::wrap};
  return call.result(
      pad_with_border(x, op.before, op.after, borders[static_cast<size_t>(op.mode) - 1]), true);
}

Value lowered(const TopK& op, const Call& call) {
  call.takes(1, 1);
  const Value x = move_axis(call.real(0), op.axis, -1);
  const Values best = x.graph().add(fuselet::TopK{op.count, !op.least}, {x});
  const Value y = move_axis(best[op.indices ? 1 : 0], -1, op.axis);
  return call.result(y, !op.indices);
}

Value lowered(const Gather& op, const Call& call) {
  call.takes(2, 2);
  require(is_integer(call[1].dtype()) && !is_quantized(call[1]), "the indices {} must be integers",
          call[1]);
  return call.result(gather(call.real(0), call[1], op.axis), true);
}

Value lowered(const NonMaxSuppression& op, const Call& call) {
  call.takes(2, 2);
  require(call[1].rank() == 1 && call[0].shape() == Extents{call[1].size(), 4},
          "the boxes {} and the scores {} must be [count, 4] and [count]", call[0], call[1]);
  require(op.limit >= 0, "the limit {} is negative", op.limit);
  Graph& graph = call[0].graph();
  const Values kept =
      graph.add(fuselet::NonMaxSuppression{{op.limit, op.min_score, op.max_overlap}},
                {with_rank(cast(call.floats(0), DataType::float32), 3),
                 with_rank(cast(call.floats(1), DataType::float32), 3)});
  const Extent room = kept[2].size();
  const Value positions = pad(reshape(slice(kept[1], 1, 2, 1), {room}), {0}, {op.limit - room});
  return call.result(
      select(less(iota(graph, op.limit), kept[0]), positions, scalar_like(positions, -1.0)));
}

}  // namespace fuselet::functions
