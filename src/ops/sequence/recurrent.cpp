#include "ops/sequence/recurrent.h"

#include <algorithm>

#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/sequence/scan.h"
#include "ops/sequence/usual_cells.h"

namespace fuselet {
namespace {

constexpr double norm_epsilon = 1e-8;

Value zeros(Value like, const Extents& shape) { return broadcast_to(scalar_like(like, 0), shape); }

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
    const auto blocks_of = [&](const Values& weights) {
      return range == DynamicRange::none ? BlockMatrix::behind_all(weights) : std::nullopt;
    };
    const auto blocks = blocks_of(input_weights);
    projected_ = blocks && sequence.dtype() == DataType::float32
                     ? blocks->multiply(sequence, concat(biases, 0), Rounding::never)
                     : times(sequence, concat(input_weights, 0), concat(biases, 0));
    hidden_blocks_ = blocks_of(hidden_weights);
    hidden_weights_ = hidden_blocks_ ? Value{} : concat(hidden_weights, 0);
  }

  [[nodiscard]] int64_t units() const { return units_; }
  [[nodiscard]] int64_t width() const {
    return hidden_blocks_ ? hidden_blocks_->rows.depth : int64_t{hidden_weights_.extent(1)};
  }

  [[nodiscard]] Value times(Value x, Value weights, Value bias) const {
    return matmul(x, weights, bias, {.transposed_weights = true}, range_);
  }

  /// The input's share of the sums in all steps, with the biases.
  [[nodiscard]] Value from_input() const { return projected_; }
  [[nodiscard]] Value hidden_weights() const {
    return hidden_blocks_ ? hidden_blocks_->real() : hidden_weights_;
  }

  /// Those weights as bytes, where each row has one scale and floats would outgrow a core's cache.
  /// Every step reads them all, so only a large batch would not wait for memory.
  [[nodiscard]] const BlockMatrix* hidden_bytes() const {
    constexpr int64_t least_weights = 128 << 10;
    const Extent batch = projected_.extent(1);
    const bool pays = hidden_blocks_ && hidden_blocks_->rows.block >= width() &&
                      hidden_blocks_->integers.size() >= least_weights &&
                      (!batch.is_fixed() || batch.seen() <= 3);
    return pays ? &*hidden_blocks_ : nullptr;
  }
  [[nodiscard]] Value from_hidden(Value hidden, Value bias = {}) const {
    return times(hidden, hidden_weights(), bias);
  }
  /// One for each gate. `input` is one step of `from_input`.
  [[nodiscard]] Values sums(Value input, Value hidden) const {
    return split(from_hidden(hidden) + input, 1, Ints(count_, units_));
  }

 private:
  int64_t units_;
  size_t count_;
  DynamicRange range_;
  Value projected_;
  /// Only one of these two is there.
  Value hidden_weights_;
  std::optional<BlockMatrix> hidden_blocks_;
};

Value initial_state(Value given, Value sequence, int64_t width) {
  const Extents shape{sequence.extent(1), width};
  if (!given) return zeros(sequence, shape);
  require(given.shape() == shape, "the state {} must have the shape {}", given, shape);
  return given;
}

/// [steps, batch, 1]: whether a sequence has that step. Null if all have every step.
Value step_mask(Value lengths, Value sequence) {
  if (!lengths) return {};
  const Extent steps = sequence.extent(0);
  require(lengths.shape() == Extents{sequence.extent(1)} && is_integer(lengths.dtype()),
          "the lengths {} must be an integer for each sequence of {}", lengths, sequence);
  const auto is_whole = [&](Extent length) { return same(length, steps); };
  if (const auto known = known_elements(lengths); known && std::ranges::all_of(*known, is_whole))
    return {};
  // Reading the lengths from a table makes one that is too long, or negative, an error.
  const Value counts = cast(iota(lengths.graph(), steps + 1), DataType::int32);
  const Value positions =
      select(less(lengths, scalar_like(lengths, 0)), lengths - (steps + 1), lengths);
  return less(reshape(slice(counts, 0, 0, steps), {steps, 1, 1}),
              unsqueeze(gather(counts, positions, 0), {1}));
}

struct State {
  Value hidden{};
  Value cell{};
};

/// `advance` takes one step of each of `sequences`.
Recurrence run_steps(const Recurrence& input, Values sequences, Direction direction,
                     const State& first,
                     FunctionRef<State(std::span<const Value>, const State&)> advance) {
  if (input.sequence.extent(0) == 0)
    return {slice(unsqueeze(first.hidden, {0}), 0, 0, 0), first.hidden, first.cell};
  const Value mask = step_mask(input.lengths, input.sequence);
  if (mask) sequences.push_back(mask);
  Values states{first.hidden};
  if (first.cell) states.push_back(first.cell);
  const Values results =
      scan(states, sequences, direction == Direction::backward, [&](const Values& given) {
        const State state{given[0], first.cell ? given[1] : Value{}};
        const State next = advance(std::span(given).subspan(states.size()), state);
        require(next.hidden.shape() == state.hidden.shape(),
                "the weights take a hidden state of {}, but give one of {}", state.hidden.shape(),
                next.hidden.shape());
        const auto unless_ended = [&](Value fresh, Value old) {
          return mask ? select(given.back(), fresh, old) : fresh;
        };
        Values outputs{unless_ended(next.hidden, state.hidden)};
        if (next.cell) outputs.push_back(unless_ended(next.cell, state.cell));
        outputs.push_back(unless_ended(next.hidden, scalar_like(next.hidden, 0)));
        return outputs;
      });
  return {results.back(), results[0], first.cell ? results[1] : Value{}};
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

/// Whether the activation is this one function, and nothing else. `x` is any float tensor.
bool is_just(const Activation& activation, ScalarOp function, Value x) {
  // A constant would fold.
  const Value probe = x.constant() ? Value{} : activation(x);
  const auto* op = made_by<Elementwise>(probe);
  return op != nullptr && probe.producer()->inputs == Values{x} && op->program.code.size() == 2 &&
         op->program[1].op == function;
}

bool has_every_step(const Recurrence& input) {
  return input.sequence.extent(0) > 0 && !step_mask(input.lengths, input.sequence);
}

bool is_usual(const GruCell& cell, const Recurrence& input) {
  return cell.resets_product && has_every_step(input) &&
         is_just(cell.gate_activation, ScalarOp::sigmoid, input.sequence) &&
         is_just(cell.candidate_activation, ScalarOp::tanh, input.sequence);
}

bool is_usual(const LstmCell& cell, const Recurrence& input) {
  for (const Gate* gate : {&cell.input, &cell.forget, &cell.candidate, &cell.output}) {
    if (!gate->input_weights || gate->peephole || gate->norm_scale) return false;
  }
  return !cell.projection && cell.cell_clip == infinity && cell.range == DynamicRange::none &&
         has_every_step(input) &&
         is_just(cell.gate_activation, ScalarOp::sigmoid, input.sequence) &&
         is_just(cell.candidate_activation, ScalarOp::tanh, input.sequence) &&
         is_just(cell.cell_activation, ScalarOp::tanh, input.sequence);
}

Recurrence recur_as_usual(const GruCell& cell, const Recurrence& input, Direction direction) {
  const GateStack stack(input.sequence, {&cell.update, &cell.reset, &cell.candidate});
  const Value none = zeros(input.sequence, {stack.units()});
  const Values results = input.sequence.graph().add(
      Gru{direction == Direction::backward},
      {stack.from_input(), stack.hidden_weights(),
       initial_state(input.hidden, input.sequence, stack.width()),
       concat({none, none, cell.hidden_bias ? cell.hidden_bias : none}, 0)});
  return {results[0], results[1]};
}

}  // namespace

Recurrence recur(const RnnCell& cell, const Recurrence& input, Direction direction) {
  const GateStack stack(input.sequence, {&cell.gate}, cell.range);
  const State first{initial_state(input.hidden, input.sequence, stack.width())};
  return run_steps(input, {stack.from_input()}, direction, first,
                   [&](std::span<const Value> step, const State& state) {
                     return State{cell.activation(stack.sums(step[0], state.hidden)[0])};
                   });
}

Recurrence recur(const GruCell& cell, const Recurrence& input, Direction direction) {
  if (is_usual(cell, input)) return recur_as_usual(cell, input, direction);
  const GateStack gates(input.sequence, {&cell.update, &cell.reset});
  const GateStack candidates(input.sequence, {&cell.candidate});
  const State first{initial_state(input.hidden, input.sequence, gates.width())};
  return run_steps(input, {gates.from_input(), candidates.from_input()}, direction, first,
                   [&](std::span<const Value> step, const State& state) {
                     const Values sums = gates.sums(step[0], state.hidden);
                     const Value update = cell.gate_activation(sums[0]);
                     const Value reset = cell.gate_activation(sums[1]);
                     const Value from_hidden =
                         cell.resets_product
                             ? candidates.from_hidden(state.hidden, cell.hidden_bias) * reset
                             : candidates.from_hidden(reset * state.hidden, cell.hidden_bias);
                     const Value candidate = cell.candidate_activation(from_hidden + step[1]);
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
  if (is_usual(cell, input)) {
    const BlockMatrix* bytes = stack.hidden_bytes();
    Values inputs{stack.from_input(), bytes != nullptr ? bytes->integers : stack.hidden_weights(),
                  first.hidden, first.cell};
    if (bytes != nullptr) inputs.insert(inputs.end(), {bytes->scales, bytes->zero_points});
    const Values results =
        input.sequence.graph().add(Lstm{direction == Direction::backward}, inputs);
    return {results[0], results[1], results[2]};
  }
  return run_steps(input, {stack.from_input()}, direction, first,
                   [&](std::span<const Value> step, const State& state) {
                     const Values sums = stack.sums(step[0], state.hidden);
                     const auto open = [&](size_t gate, Value memory) {
                       return cell.gate_activation(finish_sum(*gates[gate], sums[gate], memory));
                     };
                     Value admitted = open(2, state.cell);
                     Value kept = gates.size() == 4 ? open(3, state.cell) : 1 - admitted;
                     if (gates[2] == &cell.forget) std::swap(admitted, kept);
                     const Value candidate =
                         cell.candidate_activation(finish_sum(*gates[0], sums[0], state.cell));
                     const Value memory = clamp(kept * state.cell + admitted * candidate,
                                                -cell.cell_clip, cell.cell_clip);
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
