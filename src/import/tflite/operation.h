// One operator of a TFLite file, as the rows of the tables see it.
#pragma once

#include "graph/graph.h"
#include "import/tflite/file.h"

namespace fuselet::tflite {

/// What the file says of an operator. It is known at load.
struct Declaration {
  const schema::Operator* table = nullptr;
  const schema::Model* model = nullptr;
  /// With the file's quantisation. The shapes may differ from those of a run.
  Types inputs{};
  Types outputs{};
  Types intermediates{};

  /// All defaults if the file has no options of this type.
  template <class Options>
  [[nodiscard]] const Options& options() const {
    const void* stored = nullptr;
    if constexpr (constexpr auto tag = schema::OptionsTraits<Options>::enum_value;
                  tag != schema::Options::NONE) {
      if (table->options_type() == tag) stored = table->options();
    } else if (table->more_options_type() == schema::MoreOptionsTraits<Options>::enum_value) {
      stored = table->more_options();
    }
    return *static_cast<const Options*>(stored != nullptr ? stored : empty_table());
  }

  /// These throw if there is no such operand.
  [[nodiscard]] const TensorType& input(size_t which) const;
  [[nodiscard]] const TensorType& output(size_t which = 0) const;

 private:
  static const void* empty_table();
};

/// A declaration with the values of its inputs.
class Operation {
 public:
  Operation(const Declaration& declared, Graph& graph, Values& inputs)
      : declared_(declared), graph_(graph), inputs_(inputs) {}

  [[nodiscard]] const Declaration& declared() const { return declared_; }
  [[nodiscard]] Graph& graph() const { return graph_; }
  template <class Options>
  [[nodiscard]] const Options& options() const {
    return declared_.options<Options>();
  }

  [[nodiscard]] size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] bool has(size_t which) const { return which < inputs_.size() && inputs_[which]; }

  /// An input's stored elements. Throws if it is left out.
  [[nodiscard]] Value operator[](size_t which) const;

  /// Gives a variable tensor among the inputs its next elements, in any shape.
  void update(size_t which, Value elements) const;

  /// The numbers that an input stands for: dequantised, if it is quantised.
  [[nodiscard]] Value real(size_t which) const { return real(which, (*this)[which]); }
  /// The same for `moved`, which is the input's stored elements in another shape.
  [[nodiscard]] Value real(size_t which, Value moved) const;

  /// An input's stored elements, requantised if the output's parameters are others.
  [[nodiscard]] Value like_output(size_t which) const;

  /// A scalar that stands for 0 in the output.
  [[nodiscard]] Value zero() const;

  /// Applies a fused activation to real numbers, or to the output's stored elements.
  [[nodiscard]] Value activate(Value y, schema::Activation activation) const;

  /// `y` as the output stores it: quantised, if it is real and the output is not.
  [[nodiscard]] Value store(Value y, size_t which = 0) const;

 private:
  const Declaration& declared_;
  Graph& graph_;
  Values& inputs_;
};

/// Wider integers are counts and indices, whatever scale the file gives them.
inline bool is_quantized(const TensorType& type) {
  return !type.quantization.scales.empty() && size_of(type.dtype) <= 2;
}

}  // namespace fuselet::tflite
