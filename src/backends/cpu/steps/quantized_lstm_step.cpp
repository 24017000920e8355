// The fixed-point LSTM, with vectors for its products and tables for its activations.
#include <atomic>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "ops/sequence/fixed_point_lstm.h"

namespace fuselet::cpu {
namespace {

/// A whole table takes longer to compute than many runs, so each entry is filled on its first use.
void activate_by_table(std::span<int16_t> elements, bool is_tanh, int integer_bits) {
  // For the tanh with each number of integer bits, and then the gates' sigmoid. 0 may be no entry
  // yet.
  static std::array<std::array<std::atomic<int16_t>, 1 << 16>, 8> tables;
  auto& table = is_tanh ? tables[integer_bits] : tables.back();
  for (int16_t& x : elements) {
    std::atomic<int16_t>& entry = table[static_cast<uint16_t>(x)];
    int16_t y = entry.load(std::memory_order_relaxed);
    if (y == 0) {
      y = static_cast<int16_t>(
          (is_tanh ? fixed_point::tanh : fixed_point::sigmoid)(x, integer_bits));
      entry.store(y, std::memory_order_relaxed);
    }
    x = y;
  }
}

class QuantizedLstmStep final : public OpenStep<QuantizedLstmStep> {
 public:
  QuantizedLstmStep(const Node& node, const kernels::Kernels& kernels)
      : op_(*node.op.as<QuantizedLstm>()),
        arithmetic_{kernels.bytes_times_int16, activate_by_table},
        shape_(node.outputs[0].shape()),
        cells_(node.outputs[2].extent(1)) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i]) places_.push_back(i);
    }
  }

  Scratch bind(const Binding& binding) override {
    shape_.bind(binding);
    return {extents().scratch_bytes()};
  }

  void run(const StepContext& context) const override {
    QuantizedLstm::Operands operands = extents();
    for (size_t port = 0; port < places_.size(); ++port)
      operands.inputs[places_[port]] = context.inputs[port].data;
    std::ranges::transform(context.outputs, operands.outputs.begin(), &Operand::data);
    const int64_t cycles = operands.steps * operands.batch * cells_ * (100 + operands.width / 2);
    for_ranges(context, operands.batch, 1, cycles, [&](int64_t first, int64_t last, int thread) {
      for (int64_t sequence = first; sequence < last; ++sequence)
        op_.run(operands, sequence, arithmetic_, context.scratch(thread));
    });
  }

 private:
  [[nodiscard]] QuantizedLstm::Operands extents() const {
    return {.steps = shape_[0], .batch = shape_[1], .width = shape_[2], .cells = cells_};
  }

  QuantizedLstm op_;
  QuantizedLstm::Arithmetic arithmetic_;
  BoundExtents shape_;
  int64_t cells_;
  /// For each port, which of the operator's inputs it is.
  std::vector<size_t> places_;
};

}  // namespace

Offer match_quantized_lstm(const Request& request) {
  return match_node(request, text("lstm_int8_{}", request.target.kernels.name),
                    std::make_unique<QuantizedLstmStep>(request.node, request.target.kernels));
}

}  // namespace fuselet::cpu
