// ONNX Runtime's GroupQueryAttention, as its CPU kernel computes it. A token's position counts from
// the start of its sequence. Positions and lengths are int64, with a row for each sequence.

#include <algorithm>

#include "import/onnx/rules/attention.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/sequence/cache.h"

namespace fuselet::onnx {
namespace {

/// The operator's inputs, in order.
struct GroupQueryInputs {
  Value query, key, value, past_key, past_value, seqlens_k, total_sequence_length, cos_cache,
      sin_cache, position_ids, attention_bias, head_sink, query_seqlens;
};

GroupQueryInputs group_query_inputs(const Node& node) {
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
    require(!node.has(name) || node.string(name) == "NONE", "{} is not supported, but for \"NONE\"",
            name);
  }
  node.refuse_other_than("kv_cache_bit_width", 0);
  require(!node[12] && !node[13], "the inputs k_scale and v_scale are not supported");
  require(!node[14] && !node[15], "the inputs q_norm_weight and k_norm_weight are not supported");
  // They apply only with those weights.
  node.ignore({"k_norm_epsilon", "q_norm_epsilon", "qk_norm_epsilon"});
  require(!node[1] == !node[2], "key and value must be given together");
  require(!node[3] == !node[4], "past_key and past_value must be given together");
  return {node[0], node[1], node[2], node[3],  node[4],  node[5], node[6],
          node[7], node[8], node[9], node[10], node[11], node[16]};
}

/// Which positions a step finds in the cache, and which it adds.
struct CacheLayout {
  /// The position of the past's first row. It is 0 until a sliding cache has dropped tokens.
  Value first;
  /// The new tokens have the positions from `start` up to `end`, and those of the past come before.
  Value start;
  Value end;
};

/// The tokens at `count` positions from `from` on, as [batch, heads, count, size]. A position that
/// is neither in `past` nor in `fresh` gets zeros.
Value cached_tokens(Value past, Value fresh, const CacheLayout& layout, Value from, Extent count) {
  Graph& graph = fresh.graph();
  const Value all = pad(after_past(past, fresh), Ints(4), {0, 0, 1, 0});
  const Value zero_row = scalar_like(from, all.extent(2) - 1);
  const Value positions = from + iota(graph, count);
  const Value past_rows = select(less(positions, layout.first), zero_row, positions - layout.first);
  const Value fresh_rows =
      select(less(positions, layout.end),
             positions - layout.start + (past ? past.extent(2) : Extent()), zero_row);
  const Value rows = select(less(positions, layout.start), past_rows, fresh_rows);
  const Extent heads = fresh.extent(0) * fresh.extent(1);
  const Value head_starts =
      reshape(iota(graph, heads), {fresh.extent(0), fresh.extent(1), 1}) * all.extent(2);
  return gather(reshape(all, {heads * all.extent(2), fresh.extent(3)}),
                head_starts + unsqueeze(rows, {1}), 0);
}

/// How many of `length` tokens a sliding cache has dropped. Whenever it overflows, it drops all
/// that the window no longer needs.
Value dropped_tokens(Value length, int64_t capacity, int64_t window) {
  const auto at_once = static_cast<double>(capacity - window + 1);
  return clamp(length - static_cast<double>(window), 0, infinity) / at_once * at_once;
}

/// The positions by which the queries and new keys are rotated, as [batch or 1, tokens].
Value rotary_positions(Value position_ids, Value positions, bool is_prompt) {
  if (!position_ids) return positions;
  const Value ids = reshape(position_ids, {-1});
  // A first prompt counts on from the very first element.
  if (is_prompt) return slice(ids, 0, 0, 1) + positions;
  return reshape(slice(ids, 0, 0, positions.size()), positions.shape());
}

/// What a step that only adds `fresh` to the `past` leaves, with room for `count` tokens.
Value appended(Value past, Value fresh, Value starts, Extent count) {
  if (past && past.size() == 0) past = {};
  if (!past && count == fresh.extent(2)) return fresh;
  return emit(AppendTokens{2, count}, {fresh, starts, past});
}

}  // namespace

Values group_query_attention(const Node& node) {
  Graph& graph = node.graph();
  const GroupQueryInputs in = group_query_inputs(node);
  const int64_t heads = node.integer("num_heads");
  const int64_t shared = node.integer("kv_num_heads");
  Values parts = in.key ? Values{split_heads(in.query, heads), split_heads(in.key, shared),
                                 split_heads(in.value, shared)}
                        : split(split_heads(in.query, checked_add(heads, checked_mul(2, shared))),
                                1, {heads, shared, shared});
  const Extent batch = parts[0].extent(0);
  const Extent tokens = parts[0].extent(2);
  const Extent capacity = in.past_key ? in.past_key.extent(2) : Extent();
  const Extent total = in.total_sequence_length.element();
  const int64_t window = node.integer("local_window_size", -1);
  const bool is_causal = node.flag("causal", true);
  const bool slides = node.integer("sliding_window_cache", 0) == 1;
  // A layer without keys of its own reads a cache that another layer has filled.
  const bool appends = parts[1].extent(2) > 0;
  require(!appends || parts[1].extent(2) == tokens, "the keys {} do not fit {} queries", parts[1],
          tokens);
  require(is_causal || window == -1, "local_window_size must be -1 if causal is 0");
  require(!slides || (window > 0 && window <= capacity && appends),
          "sliding_window_cache needs new keys, and a local_window_size from 1 to the cache's {}",
          capacity);
  require(total >= 0 && (slides || in.query_seqlens || total <= capacity + tokens),
          "total_sequence_length = {} does not fit a past of {} and {} new tokens", total, capacity,
          tokens);

  // A first prompt starts at 0, and may be padded on the right. Any other step ends at `ends`.
  const auto lengths = [&](Value v) { return reshape(per_sequence(v, parts[0]), {batch, 1}); };
  const bool is_prompt = total == tokens && !in.query_seqlens;
  Value ends = lengths(in.seqlens_k) + 1;
  if (!is_prompt && !slides) ends = at_most(ends, total);
  const Value origin = graph.constant(DataType::int64, {1, 1}, Ints{0});
  const Value valid_tokens =
      in.query_seqlens ? at_most(lengths(in.query_seqlens), tokens) : scalar_like(ends, tokens);
  const Value starts = is_prompt ? origin : ends - valid_tokens;
  const Value positions = starts + iota(graph, tokens);

  const bool interleaved = node.flag("rotary_interleaved");
  if (node.integer("do_rotary", 0) == 1) {
    // The padding of a chunk may reach past the table of angles, and its results do not matter.
    const Value ids = rotary_positions(
        in.position_ids, in.query_seqlens ? minimum(positions, ends - 1) : positions, is_prompt);
    const Value cosines = gather(in.cos_cache, ids, 0, NegativeIndex::is_error);
    const Value sines = gather(in.sin_cache, ids, 0, NegativeIndex::is_error);
    for (Value& part : std::span(parts).first(appends ? 2 : 1)) {
      part = rotate_pairs(part, cosines, sines, 2 * cosines.extent(-1), interleaved);
    }
  }

  const auto first_kept = [&](Value length) {
    return slides ? dropped_tokens(length, capacity, window) : origin;
  };
  const Value past_ends = appends ? starts : ends;
  CacheLayout layout{.first = first_kept(past_ends),
                     .end = is_prompt && appends ? origin + tokens : ends};
  layout.start = layout.first + at_most(past_ends - layout.first, capacity);
  const auto cache = [&](Value from, Extent count) {
    return Values{cached_tokens(in.past_key, parts[1], layout, from, count),
                  cached_tokens(in.past_value, parts[2], layout, from, count)};
  };
  const Extent room = slides ? capacity : std::max(total, capacity);
  const Values present = appends && !slides && !in.query_seqlens
                             ? Values{appended(in.past_key, parts[1], starts, room),
                                      appended(in.past_value, parts[2], starts, room)}
                             : cache(first_kept(ends), room);

  // A step may read tokens that a sliding cache then drops. The bias and the scores that are an
  // output have a column for every position, even for one that is dropped already.
  const int64_t stage = node.integer("qk_output", 0);
  const bool has_all_columns = !slides || in.attention_bias || stage != 0;
  const Value first_key = has_all_columns ? origin : layout.first;
  const Values read = slides
                          ? cache(first_key, has_all_columns ? total : capacity + tokens)
                          : Values{slice(present[0], 2, 0, total), slice(present[1], 2, 0, total)};

  const Value columns = unsqueeze(slides ? positions - first_key : positions, {1, 3});
  const Value end_columns = unsqueeze(slides ? ends - first_key : ends, {1, 3});
  AttentionInputs operands{parts[0], read[0], read[1]};
  if (in.attention_bias) operands.add_bias(in.attention_bias);
  operands.keep_before(is_causal ? minimum(columns + 1, end_columns) : end_columns);
  if (window >= 0) operands.keep_from(columns - Extent(std::min(window, max_elements) - 1));
  const bool smooths = node.integer("smooth_softmax", 0) == 1;
  operands.sinks = smooths && !in.head_sink ? scalar_like(parts[0], 0) : in.head_sink;
  // Without a bias or a window, each query sees at least the first key.
  const bool may_hide_rows = in.attention_bias || window >= 0;
  const Attention op{score_scale(node, parts[0]), node.real("softcap", 0),
                     may_hide_rows ? NanRows::zero_if_hidden : NanRows::stay};

  Values outputs{join_heads(attend(op, operands)), present[0], present[1]};
  require(stage >= 0 && stage <= 2, "qk_output = {} is not supported", stage);
  if (stage == 1) {
    // The scores of hidden keys are given as 0.
    const Value biased = op.stages(operands).biased;
    const Value hidden = equal(biased, scalar_like(biased, -infinity));
    outputs.push_back(select(hidden, scalar_like(biased, 0), biased));
  }
  if (stage == 2) outputs.push_back(op.stages(operands).weights);
  return outputs;
}

}  // namespace fuselet::onnx
