// ONNX Runtime's Attention, QAttention and MultiHeadAttention, as its CPU kernels compute them.

#include <limits>

#include "import/onnx/halves.h"
#include "import/onnx/rules/attention.h"

#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet::onnx {
namespace {

/// Whether each key comes before `ends`, which broadcasts to the scores.
Value keys_before(const AttentionInputs& in, Value ends) {
  // Floats have vector kernels on every backend, and count exactly up to 2^24 keys.
  const DataType dtype = in.queries.dtype();
  return less(cast(iota(ends.graph(), in.keys.extent(2)), dtype), cast(ends, dtype));
}

/// True for the keys that are not padding. The mask has a flag for each key, or says where the keys
/// of each sequence end. The ends may be followed by the starts, or by offsets that only GPUs read.
Value unpadded_keys(Value mask, const AttentionInputs& in) {
  const Extent batch = in.queries.extent(0);
  if (mask.rank() == 1) {
    require(mask.size() == batch || mask.size() == 2 * batch || mask.size() == 3 * batch + 2,
            "the mask {} does not fit a batch of {}", mask, batch);
    const auto before = [&](Extent first) {
      return keys_before(in, per_sequence(slice(mask, 0, first, batch), in.queries));
    };
    if (mask.size() != 2 * batch) return before(0);
    return compute(ScalarOp::bit_and, {before(0), compute(ScalarOp::bit_not, {before(batch)})});
  }
  require(mask.rank() == 2 || mask.rank() == 3, "the mask {} is not supported", mask);
  const Value flags =
      cast(unsqueeze(mask, mask.rank() == 2 ? Ints{1, 2} : Ints{1}), in.queries.dtype());
  return less(scalar_like(flags, 0), flags);
}

/// Query i sees the keys up to `past + i`, but the last query sees them all. The exception shows
/// only where there are more new keys than queries.
Value causal_ends(const AttentionInputs& in, Extent past) {
  const Extent queries = in.queries.extent(2);
  const Value rows = iota(in.queries.graph(), queries, 1);
  return select(less(rows, scalar_like(rows, queries - 1)), rows + (past + 1),
                scalar_like(rows, in.keys.extent(2)));
}

/// Adds the masks to `in`. The first `past` keys are those of earlier tokens.
AttentionInputs masked(const Node& node, AttentionInputs in, Extent past, Value mask, Value bias) {
  const auto scalar = [&](double x) { return scalar_like(in.queries, x); };
  const Value padding_penalty = scalar(node.real("mask_filter_value", -10000));
  const bool is_causal = node.integer("unidirectional", 0) == 1;
  if (bias) in.add_bias(bias);
  // A later key gets the lowest float, not minus infinity. That shows only beside other such terms.
  if (is_causal && !mask && !bias && !node.wants(3)) {
    in.keep_before(causal_ends(in, past));
    return in;
  }
  Value penalties = scalar(0);
  if (mask) penalties = select(unpadded_keys(mask, in), penalties, padding_penalty);
  if (is_causal) {
    penalties = select(keys_before(in, causal_ends(in, past)), penalties,
                       scalar(std::numeric_limits<float>::lowest()));
  }
  if (mask || is_causal) in.add_bias(penalties);
  return in;
}

/// Computes attention from one tensor that has the queries, keys and values side by side. `past`
/// stacks earlier keys and values.
Values self_attention(const Node& node, Value projected, Value mask, Value past, Value bias) {
  node.refuse_other_than("do_rotary", 0);
  node.refuse_other_than("past_present_share_buffer", 0);
  // This attribute applies only with do_rotary.
  node.ignore({"rotary_embedding_dim"});
  const Values parts =
      split(projected, 2, node.ints("qkv_hidden_sizes", Ints(3, projected.extent(2) / 3)));
  require(parts.size() == 3, "qkv_hidden_sizes must have 3 elements");
  const int64_t heads = node.integer("num_heads");
  const auto history = [&](int which) {
    return after_past(past ? squeeze(slice(past, 0, which, 1), {0}) : Value{},
                      split_heads(parts[1 + which], heads));
  };
  const Value keys = history(0);
  const Value values = history(1);
  const AttentionInputs in = masked(node, {split_heads(parts[0], heads), keys, values},
                                    past ? past.extent(3) : Extent(), mask, bias);
  const Value y = join_heads(attend({score_scale(node, in.queries)}, in));
  if (!node.wants(1)) return {y};
  return {y, stack({keys, values}, 0)};
}

}  // namespace

Values projecting_attention(const Node& node) {
  // Like ONNX's operator of the same name, it gets its inputs in their own types.
  const auto input = [&](size_t which) { return widened(node[which]); };
  const Value projected = emit(MatMul{}, {input(0), input(1), input(2), {}, {}});
  Values outputs = self_attention(node, projected, node[3], input(4), input(5));
  for (Value& output : outputs) output = narrowed(output, node[0].dtype());
  return outputs;
}

Values quantized_attention(const Node& node) {
  const auto real = [](Value q, Value scale, Value zero_point) {
    return dequantize(q, scale, zero_point ? zero_point : scalar_like(q, 0));
  };
  const Value projected =
      matmul(real(node[0], node[3], node[6]), real(node[1], node[4], node[7])) + node[2];
  return self_attention(node, projected, node[5], node[8], {});
}

Values multi_head_attention(const Node& node) {
  require(node[1] && node[2], "packed queries, keys and values are not supported");
  const Value past_keys = node[6];
  require(!past_keys == !node[7], "past_key and past_value must be given together");
  const int64_t heads = node.integer("num_heads");
  int64_t offset = 0;
  const auto biased = [&](Value x) {
    // Keys and values that come with their heads split have their bias already.
    if (!node[3] || x.rank() == 4) return split_heads(x, heads);
    const Value bias = slice(node[3], 0, offset, x.extent(-1));
    offset += x.extent(-1);
    return split_heads(x + bias, heads);
  };
  const Value queries = biased(node[0]);
  const Value keys = after_past(past_keys, biased(node[1]));
  const Value values = after_past(node[7], biased(node[2]));
  const AttentionInputs in = masked(node, {queries, keys, values},
                                    past_keys ? past_keys.extent(2) : Extent(), node[4], node[5]);
  const Attention op{score_scale(node, queries)};
  return {join_heads(attend(op, in)), keys, values, node.wants(3) ? op.stages(in).biased : Value{}};
}

}  // namespace fuselet::onnx
