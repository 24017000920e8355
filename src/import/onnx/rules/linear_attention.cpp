// The layers of language models whose state has a fixed size, unlike a cache of keys and values.

#include <array>
#include <cmath>

#include "import/onnx/halves.h"
#include "import/onnx/rules/common.h"
#include "import/onnx/table.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/sequence/scan.h"

namespace fuselet::onnx {
namespace {

Value zeros(Value like, const Extents& shape) { return broadcast_to(scalar_like(like, 0), shape); }

Values causal_convolution(const Node& node) {
  const Value x = node[0];
  const Value weights = node[1];
  require(x.rank() == 3 && weights.rank() == 3, "{} and the weights {} must have 3 axes", x,
          weights);
  const WindowAxis window{.size = weights.extent(2), .dilation = node.integer("dilation", 1)};
  const Extents state_shape{x.extent(0), x.extent(1), window.span() - 1};
  const Value past = node[3] ? node[3] : zeros(x, state_shape);
  require(past.shape() == state_shape, "the state {} must have the shape {}", past, state_shape);
  const bool has_silu =
      node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  const Value bias = node[2];
  if (x.extent(2) == 0) return {x, past};
  const Value history = concat({past, x}, 2);
  const Value y = channels_first(
      conv(channels_last(history), channels_last(weights), bias, {{window}, x.extent(1)}));
  return {has_silu ? y * compute(ScalarOp::sigmoid, {y}) : y,
          slice(history, 2, x.extent(2), state_shape[2])};
}

/// [batch, tokens, heads * width] as [tokens, batch, heads * copies, 1, width], where each head
/// stands `copies` times in a row.
Value by_token(Value x, int64_t heads, int64_t copies = 1) {
  require(x.rank() == 3 && x.extent(2) % heads == 0, "{} must be [batch, tokens, {} * width]", x,
          heads);
  Extents shape{x.extent(1), x.extent(0), heads, 1, x.extent(2) / heads};
  x = reshape(move_axis(widened(x), 1, 0), shape);
  shape[3] = copies;
  return reshape(broadcast_to(x, shape), {shape[0], shape[1], heads * copies, 1, shape[4]});
}

/// Takes a token's query, key and value, and then its decay and rate if the rule has them.
struct StateUpdate {
  bool decays = false;
  /// The delta rule writes only what the state does not yet give for the key.
  bool corrects = false;

  /// The next state, which is [batch, heads, key width, value width], and what the queries read.
  [[nodiscard]] Values turn(Value state, std::span<const Value> token) const {
    const Value key = token[1];
    Value written = token[2];
    if (decays) state = state * move_axis(token[3], -1, -2);
    if (corrects) written = token.back() * (written - matmul(key, state));
    state = state + move_axis(key, -1, -2) * written;
    return {state, matmul(token[0], state)};
  }
};

Values linear_attention(const Node& node) {
  // It is a hint on how to divide the work.
  node.ignore({"chunk_size"});
  const int64_t query_heads = node.integer("q_num_heads");
  const int64_t key_heads = node.integer("kv_num_heads");
  const int64_t value_heads = node.integer("v_num_heads", 0);
  const int64_t heads = value_heads == 0 ? key_heads : value_heads;
  require(query_heads > 0 && key_heads > 0 && heads > 0 && heads % key_heads == 0 &&
              (value_heads == 0 ? query_heads % key_heads == 0 : query_heads == key_heads),
          "{} query heads, {} key heads and {} value heads do not fit together", query_heads,
          key_heads, heads);
  const auto update = node.choice<StateUpdate>("update_rule", {{"gated_delta", {true, true}},
                                                               {"linear", {}},
                                                               {"gated", {true, false}},
                                                               {"delta", {false, true}}});
  const Value key = by_token(node[1], key_heads, heads / key_heads);
  const Value value = by_token(node[2], heads);
  const Extent tokens = key.extent(0);
  const Extent batch = key.extent(1);
  const int64_t width = key.extent(4);
  const int64_t group = query_heads / key_heads;
  const Value query = by_token(node[0], query_heads, heads / key_heads);
  require(width > 0 && query.extent(0) == tokens && query.extent(1) == batch &&
              query.extent(4) == width && value.extent(1) == batch,
          "the query {}, the key {} and the value {} do not fit together", node[0], node[1],
          node[2]);
  const double given_scale = node.real("scale", 0);
  const double scale = given_scale != 0 ? given_scale : 1 / std::sqrt(static_cast<double>(width));
  Values sequences{reshape(query, {tokens, batch, heads, group, width}), key, value};
  require(
      update.decays == static_cast<bool>(node[4]) && update.corrects == static_cast<bool>(node[5]),
      "decay and beta must be given if, and only if, the update rule uses them");
  if (update.decays) sequences.push_back(compute(ScalarOp::exp, {by_token(node[4], heads)}));
  if (update.corrects) {
    require(node[5].extent(-1) == 1 || node[5].extent(-1) == heads,
            "beta {} must have 1 or {} columns", node[5], heads);
    sequences.push_back(by_token(node[5], node[5].extent(-1)));
  }

  const Extents state_shape{batch, heads, width, value.extent(4)};
  const Value past = node[3] ? widened(node[3]) : zeros(key, state_shape);
  require(past.shape() == state_shape, "the state {} must have the shape {}", past, state_shape);
  const bool keeps_states = node.wants(2);
  Values results{past, zeros(key, {0, batch, heads, group, value.extent(4)}),
                 zeros(key, {0, batch, heads, width, value.extent(4)})};
  if (tokens > 0) {
    results = scan({past}, sequences, false, [&](const Values& arguments) {
      Values next = update.turn(arguments[0], std::span(arguments).subspan(1));
      if (keeps_states) next.push_back(next[0]);
      return next;
    });
  }
  const Value read =
      reshape(move_axis(results[1], 0, 1), {batch, tokens, heads * group * value.extent(4)});
  const DataType state_type = (node[3] ? node[3] : node[0]).dtype();
  Values outputs{narrowed(read * scale, node[0].dtype()), narrowed(results[0], state_type)};
  if (keeps_states) outputs.push_back(narrowed(move_axis(results[2], 0, 1), state_type));
  return outputs;
}

constexpr auto linear_attention_table = std::to_array<Rule>({
    {"CausalConvWithState", 4, "activation dilation", causal_convolution},
    {"LinearAttention", 6, "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
     linear_attention},
});

}  // namespace

Rules linear_attention_rules() { return linear_attention_table; }

}  // namespace fuselet::onnx
