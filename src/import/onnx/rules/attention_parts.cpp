// The arithmetic that the attention operators share.

#include <cmath>

#include "import/onnx/rules/attention.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

/// Multiplies each head of `a` by the head of `b` that its group shares, without repeating that.
Value per_group(Value a, Value b, bool transposed) {
  const int64_t groups = b.extent(1);
  require(groups > 0 && a.extent(1) % groups == 0 && a.extent(0) == b.extent(0),
          "the heads of {} cannot share those of {}", a, b);
  const Value rows =
      reshape(a, {a.extent(0), groups, a.extent(1) / groups * a.extent(2), a.extent(3)});
  const Value y = emit(MatMul{transposed}, {rows, b, {}, {}, {}});
  return reshape(y, {a.extent(0), a.extent(1), a.extent(2), y.extent(3)});
}

}  // namespace

Value split_heads(Value x, int64_t heads) {
  if (x.rank() == 4) return x;
  require(x.rank() == 3 && heads > 0 && x.extent(2) % heads == 0, "{} does not split into {} heads",
          x, heads);
  return move_axis(reshape(x, {x.extent(0), x.extent(1), heads, x.extent(2) / heads}), 2, 1);
}

Value join_heads(Value x) {
  return reshape(move_axis(x, 1, 2), {x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
}

Value after_past(Value past, Value x) { return past ? concat({past, x}, 2) : x; }

Value attention_scores(Value queries, Value keys, double scale) {
  if (scale == 0) scale = 1 / std::sqrt(static_cast<double>(queries.extent(3)));
  return per_group(queries * scale, keys, /*transposed=*/true);
}

Value soft_capped(const Node& node, Value scores) {
  const double cap = node.real("softcap", 0);
  return cap > 0 ? compute(ScalarOp::tanh, {scores / cap}) * cap : scores;
}

Value weighted_values(Value weights, Value values) {
  return per_group(weights, cast(values, weights.dtype()), /*transposed=*/false);
}

void AttentionBias::add(Value term) {
  require(broadcast_shapes(scores_.shape(), term.shape()) == scores_.shape(),
          "the mask {} does not fit the scores {}", term, scores_.shape());
  term = cast(term, scores_.dtype());
  sum_ = sum_ ? sum_ + term : term;
}

void AttentionBias::keep(Value visible) {
  add(select(visible, scalar_like(scores_, 0), scalar_like(scores_, -infinity)));
}

void AttentionBias::keep_before(Value ends) { keep(keys_before(scores_, ends)); }

void AttentionBias::keep_from(Value starts) {
  keep(compute(ScalarOp::bit_not, {keys_before(scores_, starts)}));
}

Value AttentionBias::biased_scores() const { return sum_ ? scores_ + sum_ : scores_; }

Value AttentionBias::zero_hidden_rows(Value x) const {
  if (!sum_) return x;
  const Value hidden =
      equal(reduce(Reduction::max, sum_, {-1}, true), scalar_like(sum_, -infinity));
  return select(hidden, scalar_like(x, 0), x);
}

Value keys_before(Value scores, Value ends) {
  // Floats have vector kernels on every backend, and count exactly up to 2^24 keys.
  return less(cast(iota(scores.graph(), scores.extent(3)), scores.dtype()),
              cast(ends, scores.dtype()));
}

Value per_sequence(Value numbers, Value scores) {
  require(numbers.size() == scores.extent(0), "{} does not fit a batch of {}", numbers,
          scores.extent(0));
  return cast(reshape(numbers, {scores.extent(0), 1, 1, 1}), DataType::int64);
}

Value rotate_pairs(Value x, Value cosines, Value sines, int64_t width, bool interleaved) {
  require(width % 2 == 0 && cosines.rank() == 3 && cosines.shape() == sines.shape() &&
              cosines.extent(2) >= width / 2,
          "the angles {} and {} do not fit {} features", cosines, sines, width);
  const int64_t pairs = width / 2;
  const Value cosine = unsqueeze(slice(cosines, 2, 0, pairs), {1});
  const Value sine = unsqueeze(slice(sines, 2, 0, pairs), {1});
  const Value a = slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  const Value b = interleaved ? slice(x, 3, 1, pairs, 2) : slice(x, 3, pairs, pairs);
  const Value turned = stack({a * cosine - b * sine, a * sine + b * cosine}, interleaved ? 4 : 3);
  return concat({reshape(turned, {x.extent(0), x.extent(1), x.extent(2), width}),
                 slice(x, 3, width, x.extent(3) - width)},
                3);
}

}  // namespace fuselet::onnx
