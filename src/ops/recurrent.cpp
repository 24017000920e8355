#include "ops/recurrent.h"

#include <algorithm>

#include "ops/concat.h"
#include "ops/gather.h"
#include "ops/positions.h"
#include "ops/view.h"

namespace fuselet {
namespace {

constexpr double norm_epsilon = 1e-8;

Value zeros(Value like, const Shape& shape) { return broadcast_to(scalar_like(like, 0), shape); }

/// Gates that share their two products.
class GateStack {
 public:
  GateStack(Value sequence, const std::vector<const Gate*>& gates,
            DynamicRange range = DynamicRange::none)
      : units_(gates[0]->hidden_weights.extent(0)), count_(gates.size()), range_(range) {
    require(sequence.rank() == 3 && is_float(sequence.dtype()),
            "the sequence {} must be floats with 3 axes", sequence);
    Values input_weights;
    Values hidden_weights;
    Values biases;
    for (const Gate* gate : gates) {
      for (const Value weights : {gate->input_weights, gate->hidden_weights}) {
        require(weights.rank() == 2 && weights.extent(0) == units_,
                "the weights {} must be a matrix of {} rows", weights, units_);
      }
      for (const Value vector : {gate->bias, gate->peephole, gate->norm_scale}) {
        require(!vector || vector.shape() == Shape{units_}, "{} must have {} elements",
                vector ? to_text(vector) : "", units_);
      }
      input_weights.push_back(gate->input_weights);
      hidden_weights.push_back(gate->hidden_weights);
      biases.push_back(gate->bias && !gate->norm_scale ? gate->bias : zeros(sequence, {units_}));
    }
    projected_ = times(sequence, concat(input_weights, 0), concat(biases, 0));
    hidden_weights_ = concat(hidden_weights, 0);
  }

  [[nodiscard]] int64_t units() const { return units_; }
  [[nodiscard]] int64_t width() const { return hidden_weights_.extent(1); }

  [[nodiscard]] Value times(Value x, Value weights, Value bias) const {
    return matmul(x, weights, bias, {.transposed_weights = true}, range_);
  }

  /// The input's share of the sums, with the biases.
  [[nodiscard]] Value from_input(int64_t step) const {
    return squeeze(slice(projected_, 0, step, 1), {0});
  }
  [[nodiscard]] Value from_hidden(Value hidden, Value bias = {}) const {
    return times(hidden, hidden_weights_, bias);
  }
  /// One for each gate.
  [[nodiscard]] Values sums(int64_t step, Value hidden) const {
    const Value input = from_input(step);
    return split(from_hidden(hidden) + input, 1, Ints(count_, units_));
  }

 private:
  int64_t units_;
  size_t count_;
  DynamicRange range_;
  Value projected_;
  Value hidden_weights_;
};

Value initial_state(Value given, Value sequence, int64_t width) {
  const Shape shape{sequence.extent(1), width};
  if (!given) return zeros(sequence, shape);
  require(given.shape() == shape, "the state {} must have the shape {}", given, shape);
  return given;
}

/// [steps, batch, 1]: whether a sequence has that step. Null if all have every step.
Value step_mask(Value lengths, Value sequence) {
  if (!lengths) return {};
  const int64_t steps = sequence.extent(0);
  require(lengths.shape() == Shape{sequence.extent(1)} && is_integer(lengths.dtype()),
          "the lengths {} must be an integer for each sequence of {}", lengths, sequence);
  if (lengths.constant() && std::ranges::count(lengths.ints(), steps) == lengths.size()) return {};
  // Reading the lengths from a table makes one that is too long, or negative, an error.
  const Value counts = cast(iota(lengths.graph(), steps + 1), DataType::int32);
  const Value positions = select(less(lengths, scalar_like(lengths, 0)),
                                 lengths - static_cast<double>(steps + 1), lengths);
  return less(reshape(slice(counts, 0, 0, steps), {steps, 1, 1}),
              unsqueeze(gather(counts, positions, 0), {1}));
}

struct State {
  Value hidden{};
  Value cell{};
};

Recurrence unroll(const Recurrence& input, Direction direction, State state,
                  FunctionRef<State(int64_t step, const State&)> advance) {
  const int64_t steps = input.sequence.extent(0);
  constexpr int64_t nodes_for_a_step = 5;
  input.sequence.graph().count_unrolled(steps, nodes_for_a_step);
  if (steps == 0) return {slice(unsqueeze(state.hidden, {0}), 0, 0, 0), state.hidden, state.cell};
  const Value mask = step_mask(input.lengths, input.sequence);
  Values outputs(steps);
  for (int64_t done = 0; done < steps; ++done) {
    const int64_t step = direction == Direction::forward ? done : steps - 1 - done;
    State next = advance(step, state);
    require(next.hidden.shape() == state.hidden.shape(),
            "the weights take a hidden state of {}, but give one of {}", state.hidden.shape(),
            next.hidden.shape());
    if (mask) {
      const Value runs = squeeze(slice(mask, 0, step, 1), {0});
      next.hidden = select(runs, next.hidden, state.hidden);
      if (next.cell) next.cell = select(runs, next.cell, state.cell);
    }
    state = next;
    outputs[step] = unsqueeze(state.hidden, {0});
  }
  const Value all = concat(std::move(outputs), 0);
  return {mask ? select(mask, all, scalar_like(all, 0)) : all, state.hidden, state.cell};
}

/// What an LSTM's gate gives its activation.
Value finish_sum(const Gate& gate, Value sum, Value cell) {
  if (gate.peephole) sum = sum + gate.peephole * cell;
  if (!gate.norm_scale) return sum;
  const Value centred = sum - reduce(Reduction::mean, sum, {1}, true);
  const Value variance = reduce(Reduction::mean, centred * centred, {1}, true);
  sum = centred / compute(ScalarOp::sqrt, {variance + norm_epsilon}) * gate.norm_scale;
  return gate.bias ? sum + gate.bias : sum;
}

}  // namespace

Recurrence recur(const RnnCell& cell, const Recurrence& input, Direction direction) {
  const GateStack stack(input.sequence, {&cell.gate}, cell.range);
  const State first{initial_state(input.hidden, input.sequence, stack.width())};
  return unroll(input, direction, first, [&](int64_t step, const State& state) {
    return State{cell.activation(stack.sums(step, state.hidden)[0])};
  });
}

Recurrence recur(const GruCell& cell, const Recurrence& input, Direction direction) {
  const GateStack gates(input.sequence, {&cell.update, &cell.reset});
  const GateStack candidates(input.sequence, {&cell.candidate});
  const State first{initial_state(input.hidden, input.sequence, gates.width())};
  return unroll(input, direction, first, [&](int64_t step, const State& state) {
    const Values sums = gates.sums(step, state.hidden);
    const Value update = cell.gate_activation(sums[0]);
    const Value reset = cell.gate_activation(sums[1]);
    const Value from_input = candidates.from_input(step);
    const Value from_hidden = cell.resets_product
                                  ? candidates.from_hidden(state.hidden, cell.hidden_bias) * reset
                                  : candidates.from_hidden(reset * state.hidden, cell.hidden_bias);
    const Value candidate = cell.candidate_activation(from_hidden + from_input);
    return State{(1 - update) * candidate + update * state.hidden};
  });
}

Recurrence recur(const LstmCell& cell, const Recurrence& input, Direction direction) {
  std::vector<const Gate*> gates{&cell.candidate, &cell.output};
  for (const Gate* gate : {&cell.input, &cell.forget}) {
    if (gate->input_weights) gates.push_back(gate);
  }
  require(gates.size() > 2, "an LSTM needs an input gate or a forget gate");
  const GateStack stack(input.sequence, gates, cell.range);
  const State first{initial_state(input.hidden, input.sequence, stack.width()),
                    initial_state(input.cell, input.sequence, stack.units())};
  return unroll(input, direction, first, [&](int64_t step, const State& state) {
    const Values sums = stack.sums(step, state.hidden);
    const auto open = [&](size_t gate, Value memory) {
      return cell.gate_activation(finish_sum(*gates[gate], sums[gate], memory));
    };
    Value admitted = open(2, state.cell);
    Value kept = gates.size() == 4 ? open(3, state.cell) : 1 - admitted;
    if (gates[2] == &cell.forget) std::swap(admitted, kept);
    const Value candidate = cell.candidate_activation(finish_sum(*gates[0], sums[0], state.cell));
    const Value memory =
        clamp(kept * state.cell + admitted * candidate, -cell.cell_clip, cell.cell_clip);
    const Value shown = open(1, memory);
    Value hidden = shown * cell.cell_activation(memory);
    if (cell.projection) {
      hidden = clamp(stack.times(hidden, cell.projection, cell.projection_bias),
                     -cell.projection_clip, cell.projection_clip);
    }
    return State{hidden, memory};
  });
}

}  // namespace fuselet
