// Attention and rotary embeddings, in ONNX's spelling and in ONNX Runtime's.

#include <array>
#include <cmath>

#include "import/onnx/table.h"
#include "ops/concat.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/normalization.h"
#include "ops/positions.h"
#include "ops/product.h"
#include "ops/quantize.h"
#include "ops/view.h"

namespace fuselet::onnx {
namespace {

/// [batch, sequence, heads * size] as [batch, heads, sequence, size], unless it is that already.
Value split_heads(Value x, int64_t heads) {
  if (x.rank() == 4) return x;
  require(x.rank() == 3 && heads > 0 && x.extent(2) % heads == 0, "{} does not split into {} heads",
          x, heads);
  return move_axis(reshape(x, {x.extent(0), x.extent(1), heads, x.extent(2) / heads}), 2, 1);
}

Value join_heads(Value x) {
  return reshape(move_axis(x, 1, 2), {x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
}

Value after(Value past, Value x) { return past ? concat({past, x}, 2) : x; }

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

/// [batch, heads, queries, keys].
Value scores_of(const Node& node, Value queries, Value keys) {
  const double scale = node.real("scale", 0);
  return per_group(
      queries * (scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(queries.extent(3)))), keys,
      true);
}

Value with_bias(Value scores, Value bias) {
  require(broadcast_shapes(scores.shape(), bias.shape()) == scores.shape(),
          "the mask {} does not fit the scores {}", bias, scores.shape());
  return scores + cast(bias, scores.dtype());
}

/// Adds `penalty` wherever `allowed` is false.
Value masked(Value scores, Value allowed, double penalty = -infinity) {
  return with_bias(scores, select(allowed, scalar_like(scores, 0), scalar_like(scores, penalty)));
}

/// Query i may see the keys up to `past + i`.
Value causal(Value scores, int64_t past) {
  Graph& graph = scores.graph();
  return less(iota(graph, scores.extent(3)),
              iota(graph, scores.extent(2), 1) + static_cast<double>(past + 1));
}

/// Whether each key comes before its batch's element of `ends`.
Value before(Value scores, Value ends) {
  return less(cast(iota(scores.graph(), scores.extent(3)), scores.dtype()),
              cast(reshape(ends, {scores.extent(0), 1, 1, 1}), scores.dtype()));
}

Value capped(const Node& node, Value scores) {
  const double cap = node.real("softcap", 0);
  return cap > 0 ? compute(ScalarOp::tanh, {scores / cap}) * cap : scores;
}

Values attention(const Node& node) {
  // The softmax is computed in at least float32.
  node.ignore({"softmax_precision"});
  const Value queries = split_heads(node[0], node.integer("q_num_heads", 0));
  const Value keys = after(node[4], split_heads(node[1], node.integer("kv_num_heads", 0)));
  const Value values = after(node[5], split_heads(node[2], node.integer("kv_num_heads", 0)));
  const Value plain = scores_of(node, queries, keys);
  Value scores = plain;
  if (Value mask = node[3]) {
    // A mask that is too short excludes the keys past its end.
    const bool selects = mask.dtype() == DataType::boolean;
    if (!selects) mask = cast(mask, scores.dtype());
    Ints missing(mask.rank());
    missing[mask.axis(-1)] = std::max<int64_t>(keys.extent(2) - mask.extent(-1), 0);
    mask = pad(mask, Ints(mask.rank()), missing, scalar_like(mask, selects ? 0 : -infinity));
    scores = selects ? masked(scores, mask) : with_bias(scores, mask);
  }
  if (node.flag("is_causal"))
    scores = masked(scores, causal(scores, node[4] ? node[4].extent(2) : 0));
  if (node[6]) scores = masked(scores, before(scores, node[6]));
  const Value bounded = capped(node, scores);
  const Value weights = softmax(bounded, -1);
  const Value y = per_group(weights, values, false);
  const std::array stages{plain, scores, bounded, weights};
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage < std::ssize(stages), "qk_matmul_output_mode = {} is not supported",
          stage);
  return {node[0].rank() == 3 ? join_heads(y) : y, keys, values, stages[stage]};
}

/// ONNX Runtime's masks: where each batch's keys end, and perhaps start, or a flag for each key.
Value allowed_by(Value mask, Value scores) {
  const int64_t batch = scores.extent(0);
  if (mask.rank() == 1) {
    require(mask.size() == batch || mask.size() == 2 * batch,
            "the mask {} does not fit a batch of {}", mask, batch);
    const Value ends = before(scores, slice(mask, 0, 0, batch));
    if (mask.size() == batch) return ends;
    const Value early = before(scores, slice(mask, 0, batch, batch));
    return compute(ScalarOp::bit_and, {ends, compute(ScalarOp::bit_not, {early})});
  }
  require(mask.rank() == 2 || mask.rank() == 3, "the mask {} is not supported", mask);
  const Value flags =
      cast(unsqueeze(mask, mask.rank() == 2 ? Ints{1, 2} : Ints{1}), scores.dtype());
  return less(scalar_like(flags, 0), flags);
}

/// The part that ONNX Runtime's operators share, on split heads. It gives joined ones.
Value attend(const Node& node, Value queries, Value keys, Value values, Value mask, Value bias) {
  node.refuse_other_than("do_rotary", 0);
  node.refuse_other_than("past_present_share_buffer", 0);
  Value scores = scores_of(node, queries, keys);
  if (bias) scores = with_bias(scores, bias);
  const double penalty = node.real("mask_filter_value", -10000);
  if (mask) scores = masked(scores, allowed_by(mask, scores), penalty);
  if (node.flag("unidirectional")) {
    scores = masked(scores, causal(scores, keys.extent(2) - queries.extent(2)));
  }
  return join_heads(per_group(softmax(scores, -1), values, false));
}

/// From the queries, keys and values side by side. `past` stacks earlier keys and values.
Values self_attention(const Node& node, Value projected, Value mask, Value past, Value bias) {
  const Values parts =
      split(projected, 2, node.ints("qkv_hidden_sizes", Ints(3, projected.extent(2) / 3)));
  require(parts.size() == 3, "qkv_hidden_sizes must have 3 elements");
  const int64_t heads = node.integer("num_heads");
  const auto history = [&](int which) {
    return after(past ? squeeze(slice(past, 0, which, 1), {0}) : Value{},
                 split_heads(parts[1 + which], heads));
  };
  const Value keys = history(0);
  const Value values = history(1);
  const Value y = attend(node, split_heads(parts[0], heads), keys, values, mask, bias);
  if (!node.wants(1)) return {y};
  return {y, concat({unsqueeze(keys, {0}), unsqueeze(values, {0})}, 0)};
}

Values projecting_attention(const Node& node) {
  return self_attention(node, emit(MatMul{}, {node[0], node[1], node[2], {}, {}}), node[3], node[4],
                        node[5]);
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
  const Value keys = after(node[6], biased(node[1]));
  const Value values = after(node[7], biased(node[2]));
  return {attend(node, queries, keys, values, node[4], node[5]), keys, values};
}

/// Turns pairs among the first `width` features of [batch, heads, sequence, size] by angles of
/// [batch, sequence, pairs].
Value rotated(Value x, Value cosines, Value sines, int64_t width, bool interleaved) {
  require(width % 2 == 0 && cosines.rank() == 3 && cosines.shape() == sines.shape() &&
              cosines.extent(2) >= width / 2,
          "the angles {} and {} do not fit {} features", cosines, sines, width);
  const int64_t pairs = width / 2;
  const Value cosine = unsqueeze(slice(cosines, 2, 0, pairs), {1});
  const Value sine = unsqueeze(slice(sines, 2, 0, pairs), {1});
  const Value a = slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  const Value b = interleaved ? slice(x, 3, 1, pairs, 2) : slice(x, 3, pairs, pairs);
  const int axis = interleaved ? 4 : 3;
  const Value turned = concat(
      {unsqueeze(a * cosine - b * sine, {axis}), unsqueeze(a * sine + b * cosine, {axis})}, axis);
  return concat({reshape(turned, {x.extent(0), x.extent(1), x.extent(2), width}),
                 slice(x, 3, width, x.extent(3) - width)},
                3);
}

Value embedded(const Node& node, Value x, Value cosines, Value sines) {
  const int64_t width = node.integer("rotary_embedding_dim", 0);
  const Value y =
      rotated(x, cosines, sines, width != 0 ? width : x.extent(3), node.flag("interleaved"));
  return node[0].rank() == 3 ? join_heads(y) : y;
}

Value rotary_embedding(const Node& node) {
  const auto angles = [&](Value cache) { return node[3] ? gather(cache, node[3], 0) : cache; };
  return embedded(node, split_heads(node[0], node.integer("num_heads", 0)), angles(node[1]),
                  angles(node[2]));
}

Value microsoft_rotary_embedding(const Node& node) {
  node.refuse_other_than("is_packed_batching", 0);
  // ONNX Runtime's kernel does not apply it.
  node.ignore({"scale"});
  int64_t heads = node.integer("num_heads", 0);
  if (heads == 0) heads = node[0].extent(-1) / std::max<int64_t>(2 * node[2].extent(-1), 1);
  const Value x = split_heads(node[0], heads);
  // A single position is that of the first token.
  const Value positions =
      node[1].size() == 1 ? reshape(node[1], {1, 1}) + iota(node.graph(), x.extent(2)) : node[1];
  return embedded(node, x, gather(node[2], positions, 0), gather(node[3], positions, 0));
}

/// A cache of `length` tokens: each batch has its first `starts` of `past`, then `x`, then zeros.
Value appended(Value past, Value x, Value starts, int64_t length) {
  Graph& graph = x.graph();
  const Value all = pad(after(past, x), Ints(4), {0, 0, 1, 0});
  const auto zero_token = static_cast<double>(all.extent(2) - 1);
  const Value places = iota(graph, length);
  const Value fresh = places - starts + (zero_token - static_cast<double>(x.extent(2)));
  const Value sources = select(less(places, starts), places, clamp(fresh, 0, zero_token));
  const int64_t heads = x.extent(0) * x.extent(1);
  const Value firsts =
      reshape(iota(graph, heads), {x.extent(0), x.extent(1), 1}) * (zero_token + 1);
  return gather(reshape(all, {heads * all.extent(2), x.extent(3)}),
                firsts + unsqueeze(sources, {1}), 0);
}

Values group_query_attention(const Node& node) {
  require(node.integer("smooth_softmax", 0) <= 0, "smooth_softmax is not supported");
  const int64_t heads = node.integer("num_heads");
  const int64_t shared = node.integer("kv_num_heads");
  Values parts = node[1] ? Values{split_heads(node[0], heads), split_heads(node[1], shared),
                                  split_heads(node[2], shared)}
                         : split(split_heads(node[0], checked_add(heads, checked_mul(2, shared))),
                                 1, {heads, shared, shared});
  const int64_t tokens = parts[0].extent(2);
  const int64_t total = node[6].integer();
  const Value ends = cast(reshape(node[5], {parts[0].extent(0), 1}), DataType::int64) + 1;
  // A first prompt may be padded on the right, and so be longer than its batch's end.
  const Value starts = total == tokens ? ends * 0 : ends - static_cast<double>(tokens);
  const Value positions = starts + iota(node.graph(), tokens);
  if (node.flag("do_rotary")) {
    const Value cosines = gather(node[7], node[9] ? node[9] : positions, 0);
    const Value sines = gather(node[8], node[9] ? node[9] : positions, 0);
    for (Value& part : std::span(parts).first(2)) {
      part = rotated(part, cosines, sines, 2 * cosines.extent(-1), node.flag("rotary_interleaved"));
    }
  } else {
    // These only describe the rotation.
    node.ignore({"rotary_interleaved"});
    for (const size_t input : {7, 8, 9}) node.ignore_input(input);
  }
  const int64_t length = std::max(total, node[3] ? node[3].extent(2) : 0);
  const Value keys = appended(node[3], parts[1], starts, length);
  const Value values = appended(node[4], parts[2], starts, length);
  Value scores = capped(node, scores_of(node, parts[0], slice(keys, 2, 0, total)));
  if (node[10]) scores = with_bias(scores, node[10]);
  const Value ages = cast(unsqueeze(positions, {1, 3}), scores.dtype()) -
                     cast(iota(node.graph(), total), scores.dtype());
  scores = masked(scores, less(scalar_like(ages, -1), ages));
  if (const int64_t window = node.integer("local_window_size", -1); window >= 0) {
    scores = masked(scores, less(ages, scalar_like(ages, static_cast<double>(window))));
  }
  return {join_heads(per_group(softmax(scores, -1), slice(values, 2, 0, total), false)), keys,
          values};
}

constexpr auto attention_table = std::to_array<Row>({
    {"Attention", 7,
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
     attention},
    {"RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim", rotary_embedding},
    {"Attention", 6,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes scale "
     "unidirectional",
     projecting_attention, microsoft},
    {"GroupQueryAttention", 11,
     "do_rotary kv_num_heads local_window_size num_heads rotary_interleaved scale smooth_softmax "
     "softcap",
     group_query_attention, microsoft},
    {"MultiHeadAttention", 8, "mask_filter_value num_heads scale unidirectional",
     multi_head_attention, microsoft},
    {"QAttention", 9,
     "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional",
     quantized_attention, microsoft},
    {"RotaryEmbedding", 4, "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
     microsoft_rotary_embedding, microsoft},
});

}  // namespace

Rows attention_rows() { return attention_table; }

}  // namespace fuselet::onnx
