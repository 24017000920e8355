#include "ops/sequence/fixed_point_lstm.h"

#include <numeric>

namespace fuselet {
namespace {

template <class T>
T saturated(int64_t x) {
  return static_cast<T>(fixed_point::saturate<T>(x));
}

/// One sequence of the batch, with its state in the operator's outputs.
class FixedPointCell {
 public:
  using Op = QuantizedLstm;

  FixedPointCell(const Op& op, const Op::Operands& operands, int64_t sequence,
                 const Op::Arithmetic& arithmetic, std::byte* scratch)
      : op_(op),
        operands_(operands),
        arithmetic_(arithmetic),
        y_(reinterpret_cast<int8_t*>(operands.outputs[1]) + sequence * operands.width,
           operands.width),
        cells_(reinterpret_cast<int16_t*>(operands.outputs[2]) + sequence * operands.cells,
               operands.cells),
        products_(reinterpret_cast<int32_t*>(scratch)) {
    const int64_t room = std::max(operands.width, operands.cells);
    auto* next = reinterpret_cast<int16_t*>(products_ + room);
    previous_ = std::span(next, y_.size());
    for (std::span<int16_t>& gate : gates_) gate = std::span(next += room, cells_.size());
    shown_ = std::span(next + room, cells_.size());
    std::copy_n(input<int8_t>(Op::first_output) + sequence * operands.width, y_.size(), y_.begin());
    std::copy_n(input<int16_t>(Op::first_cell) + sequence * operands.cells, cells_.size(),
                cells_.begin());
  }

  /// `row` counts steps and sequences together.
  void step(int64_t row) {
    using fixed_point::shift_down;
    for (size_t i = 0; i < y_.size(); ++i)
      previous_[i] = static_cast<int16_t>(y_[i] - op_.output.zero_point);
    const auto [admit, keep, candidate, show] = gates_;
    open(Op::forget_gate, row);
    open(Op::cell_gate, row);
    if (input<int32_t>(Op::start_of(Op::input_gate) + Op::sums) != nullptr) {
      open(Op::input_gate, row);
    } else {
      std::ranges::transform(keep, admit.begin(),
                             [](int16_t x) { return static_cast<int16_t>(32767 - x); });
    }
    for (size_t i = 0; i < cells_.size(); ++i) {
      const int64_t sum = shift_down(int64_t{keep[i]} * cells_[i], 15) +
                          shift_down(int64_t{admit[i]} * candidate[i], 15 + op_.cell_integer_bits);
      shown_[i] = cells_[i] = static_cast<int16_t>(op_.cell.clipped(saturated<int16_t>(sum)));
    }
    open(Op::output_gate, row);
    arithmetic_.activate(shown_, true, op_.cell_integer_bits);
    for (size_t i = 0; i < cells_.size(); ++i)
      shown_[i] =
          static_cast<int16_t>(op_.hidden(int64_t{show[i]} * shown_[i]) - op_.hidden.zero_point);
    project();
    std::ranges::copy(y_, reinterpret_cast<int8_t*>(operands_.outputs[0]) + row * operands_.width);
  }

 private:
  template <class T>
  [[nodiscard]] const T* input(size_t which) const {
    return reinterpret_cast<const T*>(operands_.inputs[which]);
  }

  void normalize(Op::GateKind kind) const {
    const Op::Gate& gate = op_.gates[kind];
    const std::span y = gates_[kind];
    const int64_t count = std::ssize(y);
    const int64_t mean = std::accumulate(y.begin(), y.end(), int64_t{0}) * 1024 / count;
    const int64_t squares = std::inner_product(y.begin(), y.end(), y.begin(), int64_t{0});
    // The recipe divides first, which is exact only where the count is a power of two.
    const int64_t variance = (squares * ((1 << 20) / count) - mean * mean) / (1 << 20);
    const auto scale =
        fixed_point::Multiplier::inverse_root(variance < 1 ? gate.least_variance : variance);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t weighted =
          scale(int64_t{1024} * y[i] - mean) * input<int16_t>(Op::start_of(kind) + Op::norm)[i];
      y[i] = saturated<int16_t>(gate.norm(fixed_point::shift_down(
          weighted + input<int32_t>(Op::start_of(kind) + Op::norm_bias)[i], 10)));
    }
  }

  /// Leaves the gate as 16-bit fractions.
  void open(Op::GateKind kind, int64_t row) const {
    const size_t own = Op::start_of(kind);
    const Op::Gate gate = op_.gates[kind];
    const std::span y = gates_[kind];
    const int32_t* const sums = input<int32_t>(own + Op::sums) + row * operands_.cells;
    arithmetic_.multiply(input<int8_t>(own + Op::recurrent), operands_.cells, previous_.data(),
                         operands_.width, products_);
    for (size_t i = 0; i < y.size(); ++i)
      y[i] = saturated<int16_t>(saturated<int16_t>(gate.input(sums[i])) +
                                gate.recurrent(products_[i]));
    if (const auto* peephole = input<int16_t>(own + Op::peephole)) {
      for (size_t i = 0; i < y.size(); ++i)
        y[i] = saturated<int16_t>(y[i] + gate.peephole(int64_t{peephole[i]} * cells_[i]));
    }
    if (input<int16_t>(own + Op::norm) != nullptr) normalize(kind);
    arithmetic_.activate(y, kind == Op::cell_gate, Op::gate_integer_bits);
  }

  void project() const {
    const auto* const matrix = input<int8_t>(Op::projection);
    const auto* const bias = input<int32_t>(Op::projection_bias);
    if (matrix != nullptr)
      arithmetic_.multiply(matrix, operands_.width, shown_.data(), operands_.cells, products_);
    for (size_t i = 0; i < y_.size(); ++i) {
      y_[i] = static_cast<int8_t>(
          matrix != nullptr ? op_.output(int64_t{products_[i]} + (bias != nullptr ? bias[i] : 0))
                            : shown_[i] + op_.hidden.zero_point);
    }
  }

  const Op& op_;
  const Op::Operands& operands_;
  const Op::Arithmetic& arithmetic_;
  std::span<int8_t> y_;
  std::span<int16_t> cells_;
  // The rest lies in the scratch.
  int32_t* products_;
  /// The output before this step, less its zero point.
  std::span<int16_t> previous_;
  std::array<std::span<int16_t>, Op::gate_count> gates_;
  std::span<int16_t> shown_;
};

void multiply_plainly(const int8_t* matrix, int64_t rows, const int16_t* vector, int64_t depth,
                      int32_t* sums) {
  for (int64_t row = 0; row < rows; ++row)
    sums[row] = static_cast<int32_t>(
        std::inner_product(vector, vector + depth, matrix + row * depth, int64_t{0}));
}

void activate_plainly(std::span<int16_t> elements, bool is_tanh, int integer_bits) {
  for (int16_t& x : elements)
    x = static_cast<int16_t>((is_tanh ? fixed_point::tanh : fixed_point::sigmoid)(x, integer_bits));
}

}  // namespace

Types QuantizedLstm::infer(const Values& inputs) {
  Extents all = inputs[first_output].shape();
  all.insert(all.begin(), inputs[start_of(forget_gate) + sums].extent(0));
  return {{DataType::int8, all}, inputs[first_output].type(), inputs[first_cell].type()};
}

void QuantizedLstm::reference(Inputs inputs, Outputs outputs) const {
  const Shape& shape = outputs[0].shape();
  Operands operands{
      .steps = shape[0], .batch = shape[1], .width = shape[2], .cells = outputs[2].shape()[1]};
  std::ranges::transform(inputs, operands.inputs.begin(), &Array::data);
  std::ranges::transform(outputs, operands.outputs.begin(), &MutableArray::data);
  Buffer scratch(operands.scratch_bytes());
  for (int64_t sequence = 0; sequence < operands.batch; ++sequence)
    run(operands, sequence, {multiply_plainly, activate_plainly}, scratch.data());
}

void QuantizedLstm::run(const Operands& operands, int64_t sequence, const Arithmetic& arithmetic,
                        std::byte* scratch) const {
  FixedPointCell state(*this, operands, sequence, arithmetic, scratch);
  for (int64_t step = 0; step < operands.steps; ++step)
    state.step(step * operands.batch + sequence);
}

}  // namespace fuselet
