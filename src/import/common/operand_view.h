// The operands of one operator as a rule reads them. TFLite and NNAPI both number their operands
// and declare a quantisation for each, so their rules share this view.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// Integers of more than 16 bits are counts, indices or biases, whatever scale they declare.
inline bool is_quantized(const TensorType& type) {
  return !type.quantization.scales.empty() && size_of(type.dtype) <= 2;
}

class OperandView {
 public:
  [[nodiscard]] Graph& graph() const { return graph_; }
  /// Counts the inputs that are omitted too, but not the results of a prelude.
  [[nodiscard]] size_t input_count() const { return was_read_.size(); }
  [[nodiscard]] bool has(size_t which) const { return which < input_count() && values_[which]; }

  /// The types that the model declares. Their shapes may differ from those of a run.
  [[nodiscard]] virtual const TensorType& input(size_t which) const = 0;
  [[nodiscard]] virtual const TensorType& output(size_t which = 0) const = 0;

  /// An input's elements as they are stored, without dequantising. Throws if it is omitted.
  [[nodiscard]] Value operator[](size_t which) const;
  /// As `operator[]`, but null if the input is omitted.
  [[nodiscard]] Value optional(size_t which) const { return has(which) ? (*this)[which] : Value{}; }
  /// As `operator[]`, but throws unless the input has `rank` axes.
  [[nodiscard]] Value of_rank(size_t which, int rank) const;
  void require_rank(size_t which, int rank) const;
  [[nodiscard]] Value prelude_result(size_t which) const { return values_[input_count() + which]; }

  /// The numbers that an input stands for: dequantised, if it is quantised.
  [[nodiscard]] Value real(size_t which) const { return to_real(which, (*this)[which]); }
  /// As above, where the caller has reshaped or transposed the stored elements into `moved`.
  [[nodiscard]] Value real(size_t which, Value moved) const { return to_real(which, moved); }

  /// An input's stored elements, requantised if output 0 has another scale or zero point.
  [[nodiscard]] Value like_output(size_t which) const;
  /// The scalar that stands for 0 in output 0.
  [[nodiscard]] Value zero() const;
  /// Converts `y` to the form in which an output is stored: real numbers are quantised if the
  /// output is, and stored elements stay as they are.
  [[nodiscard]] virtual Value store(Value y, size_t which = 0) const = 0;

 protected:
  /// `values` has the operator's `input_count` inputs, and then the results of its prelude.
  OperandView(Graph& graph, const Values& values, size_t input_count)
      : graph_(graph), values_(values), was_read_(input_count) {}
  ~OperandView() = default;

  [[nodiscard]] virtual Value to_real(size_t which, Value stored) const;
  /// Whether the rule has asked for the elements of this input.
  [[nodiscard]] bool was_read(size_t which) const { return was_read_[which]; }

 private:
  Graph& graph_;
  const Values& values_;
  mutable std::vector<bool> was_read_;
};

}  // namespace fuselet
