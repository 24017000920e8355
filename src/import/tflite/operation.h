// One operator of a TFLite file, as the rules of the tables see it.
#pragma once

#include "graph/graph.h"
#include "import/tflite/custom_options.h"
#include "import/tflite/options.h"

namespace fuselet::tflite {

/// What the file says of an operator. It is known at load.
struct Declaration {
  const schema::Operator* table = nullptr;
  FilePtr file{};
  const schema::Model* model = nullptr;
  /// With the file's quantisation. The shapes may differ from those of a run.
  TensorTypes inputs{};
  TensorTypes outputs{};
  TensorTypes intermediates{};

  /// One field of the options, for a look at load. Only `Operation::option` counts as reading it.
  template <class Options, class Field>
  [[nodiscard]] Field option(Field Options::* field) const {
    return OptionsReader(*table).read(field);
  }

  /// These throw if there is no such operand.
  [[nodiscard]] const TensorType& input(size_t which) const;
  [[nodiscard]] const TensorType& output(size_t which = 0) const;
};

/// A declaration with the values of its inputs. It notes what a rule reads, so that `lower` can
/// refuse an operator that says more than its rule understands.
class Operation {
 public:
  Operation(const Declaration& declared, Graph& graph, Values& inputs);

  [[nodiscard]] const Declaration& declared() const { return declared_; }
  [[nodiscard]] Graph& graph() const { return graph_; }

  /// One field of the builtin options, as in `option(&schema::SoftmaxOptionsT::beta)`.
  template <class Options, class Field>
  [[nodiscard]] Field option(Field Options::* field) const {
    return options_.read(field);
  }
  /// Marks a field that cannot change this operator's result. The caller's comment says why.
  template <class Options, class Field>
  void ignore(Field Options::* field) const {
    options_.read(field);
  }
  [[nodiscard]] CustomOptionsReader& custom_options() const { return custom_options_; }

  /// The types of the tensors that only hold the quantisation of values inside the operator.
  [[nodiscard]] const TensorTypes& intermediates() const;
  /// Marks them as unable to change the result. The caller's comment says why.
  void ignore_intermediates() const { has_read_intermediates_ = true; }

  /// Describes the first input or option that has not been read, or gives an empty string.
  [[nodiscard]] std::string unread() const;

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
  mutable OptionsReader options_;
  mutable CustomOptionsReader custom_options_;
  mutable std::vector<bool> read_inputs_;
  mutable bool has_read_intermediates_ = false;
};

/// Wider integers are counts and indices, whatever scale the file gives them.
inline bool is_quantized(const TensorType& type) {
  return !type.quantization.scales.empty() && size_of(type.dtype) <= 2;
}

}  // namespace fuselet::tflite
