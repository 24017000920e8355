// RNN, GRU and LSTM.

#include "ops/sequence/recurrent.h"

#include <algorithm>
#include <array>

#include "import/onnx/rules/common.h"
#include "import/onnx/rules/named_activations.h"
#include "import/onnx/table.h"
#include "ops/math/activations.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"

namespace fuselet::onnx {
namespace {

/// Each activation takes only the parameters that it needs from the lists of alphas and betas.
std::vector<Activation> activations_of(const Node& node, const Names& names) {
  // Exporters write these lists even when no activation needs them.
  node.ignore({"activation_alpha", "activation_beta"});
  size_t alphas = 0;
  size_t betas = 0;
  const auto next = [&](std::string_view list, size_t& used, std::optional<double> fallback) {
    const bool given = fallback && node.has(list) && used < node.reals(list).size();
    return given ? node.reals(list)[used++] : fallback.value_or(0);
  };
  std::vector<Activation> activations;
  for (const std::string_view name : names) {
    const NamedActivation* found = &named_activation(name);
    const double alpha = next("activation_alpha", alphas, found->alpha);
    const double beta = next("activation_beta", betas, found->beta);
    activations.emplace_back([=](Value x) { return found->apply(x, alpha, beta); });
  }
  return activations;
}

/// The inputs that an LSTM has.
constexpr size_t layer_inputs = 8;

/// What a node has for one of its directions.
struct Pass {
  const Node& node;
  /// The node's inputs, with a row of weights for each unit of each gate.
  const Values& inputs;
  int64_t index;
  int64_t gates;
  int64_t units;
  std::span<const Activation> activations;

  /// One of the equal parts of an input. Null if that is left out.
  [[nodiscard]] Value part(size_t input, int64_t which) const {
    if (!inputs[input]) return {};
    return squeeze(slice(slice(inputs[input], 0, index, 1), 1, which * units, units), {0});
  }

  /// DynamicQuantizeLSTM's weights are bytes, with a scale and a zero point for each direction, or
  /// for each direction and row.
  [[nodiscard]] Value weights(size_t input, int64_t which) const {
    const Value stored = part(input, which);
    if (!is_8_bit(stored.dtype()) || !node[layer_inputs]) return stored;
    const auto by_row = [&](Value parameter) {
      const Value own = slice(reshape(parameter, {inputs[input].extent(0), -1}), 0, index, 1);
      const Value rows = slice(broadcast_to(own, {1, gates * units}), 1, which * units, units);
      return cast(reshape(rows, {units, 1}), DataType::float32);
    };
    const size_t scale = layer_inputs + 2 * (input - 1);
    const int64_t depth = stored.extent(1);
    return BlockMatrix{{depth, depth}, stored, by_row(node[scale]), by_row(node[scale + 1])}.real();
  }

  [[nodiscard]] Gate gate(int64_t which, Value peephole = {}) const {
    const Value bias = node[3] ? part(3, which) + part(3, gates + which) : Value{};
    return {weights(1, which), weights(2, which), bias, peephole};
  }

  [[nodiscard]] Activation clipped(size_t which) const {
    const double bound = node.real("clip", infinity);
    require(bound > 0, "clip = {} must be positive", bound);
    return [bound, apply = activations[which]](Value x) { return apply(clamp(x, -bound, bound)); };
  }
};

RnnCell rnn_cell(const Pass& pass) { return {pass.gate(0), pass.clipped(0)}; }

GruCell gru_cell(const Pass& pass) {
  GruCell cell{.update = pass.gate(0),
               .reset = pass.gate(1),
               .candidate = pass.gate(2),
               .resets_product = pass.node.flag("linear_before_reset"),
               .gate_activation = pass.clipped(0),
               .candidate_activation = pass.clipped(1)};
  if (cell.resets_product) {
    cell.candidate.bias = pass.part(3, 2);
    cell.hidden_bias = pass.part(3, 5);
  }
  return cell;
}

LstmCell lstm_cell(const Pass& pass) {
  return {.input = pass.gate(0, pass.part(7, 0)),
          .forget = pass.node.flag("input_forget") ? Gate{} : pass.gate(2, pass.part(7, 2)),
          .candidate = pass.gate(3),
          .output = pass.gate(1, pass.part(7, 1)),
          .gate_activation = pass.clipped(0),
          .candidate_activation = pass.clipped(1),
          .cell_activation = pass.activations[2]};
}

/// A last state, with an axis added for its direction. A sequence of length 0 gives a state of 0,
/// as in ONNX Runtime.
Value final_state(const Node& node, Value state) {
  if (node[4]) {
    const Value lengths = unsqueeze(cast(node[4], state.dtype()), {1});
    state = select(equal(lengths, scalar_like(state, 0)), scalar_like(state, 0), state);
  }
  return unsqueeze(state, {0});
}

Values plain_inputs(const Node& node) {
  Values inputs(layer_inputs);
  for (size_t i = 0; i < layer_inputs; ++i) inputs[i] = node[i];
  return inputs;
}

/// DynamicQuantizeLSTM stores its weights transposed.
Values transposed_inputs(const Node& node) {
  Values inputs = plain_inputs(node);
  for (const size_t i : {1, 2}) inputs[i] = transpose(inputs[i], {0, 2, 1});
  return inputs;
}

template <class Cell>
Values layer(const Node& node, const Values& inputs, Cell (*cell_of)(const Pass&), int64_t gates,
             const Names& defaults) {
  using enum Direction;
  const auto directions = node.choice<std::vector<Direction>>(
      "direction",
      {{"forward", {forward}}, {"reverse", {backward}}, {"bidirectional", {forward, backward}}});
  const int64_t count = std::ssize(directions);
  const int64_t batch_axis = node.flag("layout") ? 0 : 1;
  const Value x = move_axis(node[0], batch_axis, 1);
  const int64_t units = node.integer("hidden_size", inputs[2].extent(-1));
  const auto expect = [&](size_t input, const Extents& shape) {
    if (inputs[input] && inputs[input].shape() != shape) {
      fail("{} must have the shape {}", inputs[input], shape);
    }
  };
  expect(2, {count, checked_mul(gates, units), units});
  expect(1, {count, gates * units, x.extent(-1)});
  expect(3, {count, 2 * gates * units});
  expect(7, {count, 3 * units});
  for (const size_t state : {5, 6}) {
    expect(state, batch_axis == 0 ? Extents{x.extent(1), count, units}
                                  : Extents{count, x.extent(1), units});
  }

  Names names;
  for (int64_t i = 0; i < count; ++i) names.insert(names.end(), defaults.begin(), defaults.end());
  const size_t needed = names.size();
  if (node.has("activations")) names = node.strings("activations");
  require(names.size() >= needed, "there must be {} activations, not {}", needed, names.size());
  const std::vector<Activation> activations = activations_of(node, names);

  std::array<Values, 3> parts;
  for (int64_t i = 0; i < count; ++i) {
    const auto state = [&](Value all) {
      return all ? squeeze(slice(all, 1 - batch_axis, i, 1), {1 - batch_axis}) : all;
    };
    const Pass pass{node,  inputs, i,
                    gates, units,  std::span(activations).subspan(i * defaults.size())};
    const Recurrence result =
        recur(cell_of(pass), {x, state(node[5]), state(node[6]), node[4]}, directions[i]);
    parts[0].push_back(unsqueeze(result.sequence, {1}));
    parts[1].push_back(final_state(node, result.hidden));
    if (result.cell) parts[2].push_back(final_state(node, result.cell));
  }
  Values outputs{move_axis(concat(parts[0], 1), 2, 2 * batch_axis)};
  for (const Values& states : {parts[1], parts[2]}) {
    if (!states.empty()) outputs.push_back(move_axis(concat(states, 0), 1, batch_axis));
  }
  return outputs;
}

constexpr auto recurrent_table = std::to_array<Rule>({
    {"GRU", 6,
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset",
     [](const Node& n) { return layer(n, plain_inputs(n), gru_cell, 3, {"Sigmoid", "Tanh"}); }},
    {"LSTM", 8,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
     [](const Node& n) {
       return layer(n, plain_inputs(n), lstm_cell, 4, {"Sigmoid", "Tanh", "Tanh"});
     }},
    {"RNN", 6, "activation_alpha activation_beta activations clip direction hidden_size layout",
     [](const Node& n) { return layer(n, plain_inputs(n), rnn_cell, 1, {"Tanh"}); }},
    {"DynamicQuantizeLSTM", 12,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget",
     [](const Node& n) {
       return layer(n, transposed_inputs(n), lstm_cell, 4, {"Sigmoid", "Tanh", "Tanh"});
     },
     microsoft},
});

}  // namespace

Rules recurrent_rules() { return recurrent_table; }

}  // namespace fuselet::onnx
