// ONNX's attention, the rotary embeddings, and the table of all attention operators.

#include "import/onnx/rules/attention.h"

#include <array>

#include "import/onnx/halves.h"
#include "import/onnx/table.h"

#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

/// Input `input` with the number of heads that the attribute `name` gives.
Value declared_heads(const Node& node, size_t input, std::string_view name) {
  const int64_t heads = node.integer(name, 0);
  const Value x = split_heads(widened(node[input]), heads);
  require(heads == 0 || heads == x.extent(1), "{} = {} does not fit {}", name, heads, x);
  return x;
}

/// A mask that is too short hides the keys past its end.
void add_mask(AttentionInputs& in, Value mask) {
  const bool selects = mask.dtype() == DataType::boolean;
  if (!selects) mask = cast(mask, in.queries.dtype());
  Extents missing(mask.rank());
  missing[mask.axis(-1)] = std::max<Extent>(in.keys.extent(2) - mask.extent(-1), 0);
  mask = pad(mask, Ints(mask.rank()), missing, scalar_like(mask, selects ? 0 : -infinity));
  if (selects) {
    in.keep_where(mask);
  } else {
    in.add_bias(mask);
  }
}

/// How many keys a query may see to one side of its own position, or -1 for all.
int64_t window_size(const Node& node, std::string_view name) {
  const int64_t size = node.integer(name, -1);
  require(size >= -1, "{} = {} must be at least -1", name, size);
  return size;
}

Values attention(const Node& node) {
  const Value mask = widened(node[3]);
  const Value past_keys = widened(node[4]);
  const Value lengths = node[6];
  require(!past_keys == !node[5], "past_key and past_value must be given together");
  require(!past_keys || !lengths, "nonpad_kv_seqlen cannot be combined with past_key");
  // The softmax is computed in the scores' own type, which is at least float32.
  node.ignore({"softmax_precision"});

  const Value queries = declared_heads(node, 0, "q_num_heads");
  const Value keys = after_past(past_keys, declared_heads(node, 1, "kv_num_heads"));
  const Value values = after_past(widened(node[5]), declared_heads(node, 2, "kv_num_heads"));
  AttentionInputs in{queries, keys, cast(values, queries.dtype())};

  // The queries are the last tokens of a static cache, or follow those of the past.
  const Extent tokens = queries.extent(2);
  Value positions = iota(node.graph(), tokens, 1);
  if (lengths) positions = positions + (per_sequence(lengths, queries) - tokens);
  if (past_keys) positions = positions + past_keys.extent(2);
  const int64_t left = window_size(node, "left_window_size");
  int64_t right = window_size(node, "right_window_size");
  if (node.flag("is_causal")) right = 0;

  // A window may be as wide as int64, to which no position can be added.
  const auto reach = [](int64_t size) { return Extent(std::min(size, max_elements)); };
  if (mask) add_mask(in, mask);
  if (left >= 0) in.keep_from(positions - reach(left));
  if (right >= 0) in.keep_before(positions + (reach(right) + 1));
  if (lengths) in.keep_before(per_sequence(lengths, queries));
  // Without a mask, lengths or a left window, each query sees at least the first key.
  const bool may_hide_rows = mask || lengths || left >= 0;
  // Here a scale of 0 means just that, and not the default.
  const Attention op{node.real("scale", 1) == 0 ? 0 : score_scale(node, queries),
                     node.real("softcap", 0),
                     may_hide_rows ? NanRows::zero_if_hidden : NanRows::stay};
  const Value y = attend(op, in);

  // The values may have another type than the queries and keys.
  const DataType dtype = node[0].dtype();
  Values outputs{narrowed(node[0].rank() == 3 ? join_heads(y) : y, dtype), narrowed(keys, dtype),
                 narrowed(values, node[2].dtype())};
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage < 4, "qk_matmul_output_mode = {} is not supported", stage);
  if (node.wants(3)) {
    const auto [products, capped, biased, weights] = op.stages(in);
    outputs.push_back(narrowed(std::array{products, capped, biased, weights}[stage], dtype));
  }
  return outputs;
}

/// The number of features of each head of `x` that are rotated.
int64_t rotary_width(const Node& node, Value x) {
  const int64_t width = node.integer("rotary_embedding_dim", 0);
  return width != 0 ? Extent(width) : x.extent(3);
}

Value embedded(const Node& node, Value x, Value cosines, Value sines) {
  const Value y = rotate_pairs(x, cosines, sines, rotary_width(node, x), node.flag("interleaved"));
  return node[0].rank() == 3 ? join_heads(y) : y;
}

Value rotary_embedding(const Node& node) {
  const auto angles = [&](Value cache) { return node[3] ? gather(cache, node[3], 0) : cache; };
  return embedded(node, split_heads(node[0], node.integer("num_heads", 0)), angles(node[1]),
                  angles(node[2]));
}

Value microsoft_rotary_embedding(const Node& node) {
  // ONNX Runtime's kernel does not apply the first of these attributes, and the second only turns
  // off one of its checks.
  node.ignore({"scale", "is_packed_batching"});
  int64_t heads = node.integer("num_heads", 0);
  if (heads == 0) heads = node[0].extent(-1) / std::max<int64_t>(2 * node[2].extent(-1), 1);
  const Value x = split_heads(node[0], heads);
  // A single position is that of the first token.
  const Value positions =
      node[1].size() == 1 ? reshape(node[1], {1, 1}) + iota(node.graph(), x.extent(2)) : node[1];
  const auto angles = [&](Value cache) {
    // ONNX Runtime would read a wider cache as if its rows were this short.
    require(cache.extent(-1) == rotary_width(node, x) / 2,
            "the cache {} must have rotary_embedding_dim / 2 columns", cache);
    return gather(cache, positions, 0, NegativeIndex::is_error);
  };
  return embedded(node, x, angles(node[2]), angles(node[3]));
}

constexpr auto attention_table = std::to_array<Rule>({
    {"Attention", 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision",
     attention},
    {"RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim", rotary_embedding},
    {"Attention", 6,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional",
     projecting_attention, microsoft},
    {"GroupQueryAttention", 17,
     "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads "
     "local_window_size num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved "
     "scale sliding_window_cache smooth_softmax softcap v_quant_type",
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

Rules attention_rules() { return attention_table; }

}  // namespace fuselet::onnx
