#include "ops/sequence/attention.h"

#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

/// Multiplies each head of `a` by the head of `b` that its group shares, without repeating that.
Value per_group(Value a, Value b, bool transposed) {
  const Extent groups = b.extent(1);
  const Value rows =
      reshape(a, {a.extent(0), groups, a.extent(1) / groups * a.extent(2), a.extent(3)});
  const Value y = emit(MatMul{transposed}, {rows, b, {}, {}, {}});
  return reshape(y, {a.extent(0), a.extent(1), a.extent(2), y.extent(3)});
}

/// The bias, with minus infinity outside each query's range. Null if there is neither.
Value whole_bias(AttentionInputs inputs) {
  const DataType dtype = inputs.queries.dtype();
  // Floats have vector kernels on every backend, and count exactly up to 2^24 keys.
  const auto before = [&](Value bounds) {
    return less(cast(iota(bounds.graph(), inputs.keys.extent(2)), dtype), cast(bounds, dtype));
  };
  if (inputs.firsts) inputs.keep_where(compute(ScalarOp::bit_not, {before(inputs.firsts)}));
  if (inputs.ends) inputs.keep_where(before(inputs.ends));
  return inputs.bias;
}

/// The softmax, whose denominator also counts exp(sink) of each head if `sinks` are given.
Value softmax_with_sinks(Value scores, Value sinks) {
  if (!sinks) return softmax(scores, -1);
  const Value column = broadcast_to(reshape(sinks, {-1, 1, 1}),
                                    {scores.extent(0), scores.extent(1), scores.extent(2), 1});
  return slice(softmax(concat({scores, column}, 3), -1), 3, 0, scores.extent(3));
}

/// `x`, which has a row for each query, with zeros in the rows whose keys are all hidden.
Value zero_hidden_rows(Value x, Value bias) {
  if (!bias) return x;
  const Value hidden = equal(reduce(Reduction::max, bias, {-1}, true), scalar_like(x, -infinity));
  return select(hidden, scalar_like(x, 0), x);
}

/// The stages, but with NaN for the weights of queries that see no key.
Attention::Stages unguarded_stages(const Attention& op, const AttentionInputs& in, Value bias) {
  Attention::Stages stages;
  stages.products = per_group(op.scale == 1 ? in.queries : in.queries * op.scale, in.keys, true);
  stages.capped =
      op.cap > 0 ? compute(ScalarOp::tanh, {stages.products / op.cap}) * op.cap : stages.products;
  stages.biased = bias ? stages.capped + bias : stages.capped;
  const Value weights = softmax_with_sinks(stages.biased, in.sinks);
  stages.weights = op.nan_rows == NanRows::zero
                       ? select(equal(weights, weights), weights, scalar_like(weights, 0))
                       : weights;
  return stages;
}

}  // namespace

void AttentionInputs::add_bias(Value term) {
  require(broadcast_shapes(scores_shape(), term.shape()) == scores_shape(),
          "the mask {} does not fit the scores {}", term, scores_shape());
  term = cast(term, queries.dtype());
  bias = bias ? bias + term : term;
}

void AttentionInputs::keep_where(Value visible) {
  add_bias(select(visible, scalar_like(queries, 0), scalar_like(queries, -infinity)));
}

void AttentionInputs::keep_from(Value first_keys) {
  firsts = firsts ? maximum(firsts, first_keys) : first_keys;
}

void AttentionInputs::keep_before(Value end_keys) {
  ends = ends ? minimum(ends, end_keys) : end_keys;
}

Types Attention::infer(const Values& inputs) {
  const auto [queries, keys, values, bias, firsts, ends, sinks] = AttentionInputs::of(inputs);
  for (const Value x : {queries, keys, values}) {
    require(x.rank() == 4 && is_float(x.dtype()) && x.dtype() == queries.dtype(),
            "{} must be floats of the queries' type, with four axes", x);
  }
  require(keys.extent(1) > 0 && queries.extent(1) % keys.extent(1) == 0 &&
              queries.extent(0) == keys.extent(0),
          "the heads of {} cannot share those of {}", queries, keys);
  require(queries.extent(3) == keys.extent(3), "the queries {} do not fit the keys {}", queries,
          keys);
  for (int axis = 0; axis < 3; ++axis) {
    require(keys.extent(axis) == values.extent(axis), "the keys {} do not fit the values {}", keys,
            values);
  }
  const auto check = [](Value x, DataType dtype, const Extents& shape) {
    if (!x) return;
    require(x.dtype() == dtype && x.rank() == 4 && broadcast_shapes(shape, x.shape()) == shape,
            "{} does not broadcast to {}{}", x, dtype, shape);
  };
  check(bias, queries.dtype(), AttentionInputs::of(inputs).scores_shape());
  for (const Value bounds : {firsts, ends})
    check(bounds, DataType::int64, {queries.extent(0), 1, queries.extent(2), 1});
  check(sinks, queries.dtype(), {1, queries.extent(1), 1, 1});
  return {{queries.dtype(),
           {queries.extent(0), queries.extent(2), queries.extent(1), values.extent(3)}}};
}

Values Attention::decompose(const Values& inputs) const {
  const AttentionInputs in = AttentionInputs::of(inputs);
  const Value bias = whole_bias(in);
  const Value y = per_group(unguarded_stages(*this, in, bias).weights, in.values, false);
  return {move_axis(nan_rows == NanRows::zero_if_hidden ? zero_hidden_rows(y, bias) : y, 1, 2)};
}

Attention::Stages Attention::stages(const AttentionInputs& inputs) const {
  const Value bias = whole_bias(inputs);
  Stages all = unguarded_stages(*this, inputs, bias);
  if (nan_rows == NanRows::zero_if_hidden) all.weights = zero_hidden_rows(all.weights, bias);
  return all;
}

Value attend(const Attention& op, const AttentionInputs& in) {
  const auto wide = [](Value x) { return x ? with_rank(x, 4) : x; };
  Value bias = wide(in.bias);
  if (bias)
    bias = broadcast_to(bias, {bias.extent(0), bias.extent(1), bias.extent(2), in.keys.extent(2)});
  const Value sinks = in.sinks ? reshape(in.sinks, {1, -1, 1, 1}) : Value{};
  return move_axis(
      emit(op, {in.queries, in.keys, in.values, bias, wide(in.firsts), wide(in.ends), sinks}), 2,
      1);
}

Types Rotary::infer(const Values& inputs) const {
  const Value x = inputs[0];
  const Value cosines = inputs[1];
  require(
      x.rank() == 4 && is_float(x.dtype()) && width > 0 && width % 2 == 0 && width <= x.extent(3),
      "{} does not have {} features to turn in pairs", x, width);
  Extents shape = x.shape();
  shape[3] = cosines.extent(-1) == width ? width : width / 2;
  require(cosines.rank() == 4 && cosines.shape() == inputs[2].shape() &&
              cosines.extent(3) == shape[3] && broadcast_shapes(shape, cosines.shape()) == shape &&
              cosines.dtype() == x.dtype() && inputs[2].dtype() == x.dtype(),
          "the angles {} and {} do not fit {} features of {}", cosines, inputs[2], width, x);
  return {{x.dtype(), x.shape()}};
}

Values Rotary::decompose(const Values& inputs) const {
  const Value x = inputs[0];
  const int64_t pairs = width / 2;
  const auto part = [&](Value features, int which) {
    return is_interleaved ? slice(features, 3, which, pairs, 2)
                          : slice(features, 3, which * pairs, pairs);
  };
  const auto angles = [&](int input, int which) {
    return inputs[input].extent(3) == pairs ? inputs[input] : part(inputs[input], which);
  };
  const Value a = part(x, 0);
  const Value b = part(x, 1);
  const Value turned =
      stack({a * angles(1, 0) - b * angles(2, 0), b * angles(1, 1) + a * angles(2, 1)},
            is_interleaved ? 4 : 3);
  return {concat({reshape(turned, {x.extent(0), x.extent(1), x.extent(2), width}),
                  slice(x, 3, width, x.extent(3) - width)},
                 3)};
}

}  // namespace fuselet
