// The recurrence of an LSTM in integers, which `quantized_lstm` builds and validates.
#pragma once

#include "base/function_ref.h"
#include "graph/graph.h"
#include "ops/quantization/fixed_point.h"

namespace fuselet {

/// The inputs are listed below, and the outputs are those of `quantized_lstm`.
struct QuantizedLstm {
  static constexpr std::string_view name = "QuantizedLstm";
  /// Of a gate's sum, as the sigmoid and the tanh take it.
  static constexpr int gate_integer_bits = 3;

  enum Input : uint8_t { first_output, first_cell, projection, projection_bias, first_of_gates };
  /// Each gate's inputs. `sums` are int32 [steps, batch, cells], the products with the input.
  enum GateInput : uint8_t { sums, recurrent, peephole, norm, norm_bias, gate_inputs };
  enum GateKind : uint8_t { input_gate, forget_gate, cell_gate, output_gate, gate_count };
  static constexpr size_t start_of(size_t gate) { return first_of_gates + gate * gate_inputs; }

  struct Gate {
    fixed_point::Multiplier input{};
    fixed_point::Multiplier recurrent{};
    fixed_point::Multiplier peephole{};
    fixed_point::Multiplier norm{};
    /// Takes the place of a variance of 0.
    int64_t least_variance = 1;
  };

  struct Stage {
    fixed_point::Multiplier multiplier{};
    int64_t zero_point = 0;
    /// On the stored magnitude, or 0 for none.
    int64_t clip = 0;

    [[nodiscard]] int64_t clipped(int64_t x) const {
      return clip > 0 ? std::clamp(x, -clip, clip) : x;
    }
    [[nodiscard]] int64_t operator()(int64_t x) const {
      return clipped(fixed_point::saturate<int8_t>(multiplier(x) + zero_point));
    }
  };

  /// The parts that take the time, which a backend does in its own way.
  struct Arithmetic {
    /// A dense matrix times a vector, with sums that wrap.
    void (*multiply)(const int8_t* matrix, int64_t rows, const int16_t* vector, int64_t depth,
                     int32_t* sums);
    /// `fixed_point::tanh` or `fixed_point::sigmoid` of each element, in place.
    void (*activate)(std::span<int16_t> elements, bool is_tanh, int integer_bits);
  };

  /// The operands of one run as raw memory. An input that is left out is null.
  struct Operands {
    std::array<const std::byte*, first_of_gates + size_t{gate_count} * gate_inputs> inputs{};
    std::array<std::byte*, 3> outputs{};
    int64_t steps = 0;
    int64_t batch = 0;
    int64_t width = 0;
    int64_t cells = 0;

    [[nodiscard]] int64_t scratch_bytes() const { return 16 * std::max(width, cells); }
  };

  std::vector<Gate> gates{};
  int cell_integer_bits = 0;
  Stage cell{};
  Stage hidden{};
  Stage output{};

  [[nodiscard]] static Types infer(const Values& inputs);
  void reference(Inputs inputs, Outputs outputs) const;
  /// Runs all steps of one sequence of the batch.
  void run(const Operands& operands, int64_t sequence, const Arithmetic& arithmetic,
           std::byte* scratch) const;
};

}  // namespace fuselet
