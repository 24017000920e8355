// One operator of a TFLite file, as a rule sees it.
#pragma once

#include "import/common/operand_view.h"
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

  /// One field of the options, for checks at load. Only `Operation::option` marks it as read.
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
class Operation final : public OperandView {
 public:
  Operation(const Declaration& declared, Graph& graph, Values& inputs);

  [[nodiscard]] const Declaration& declared() const { return declared_; }
  [[nodiscard]] const TensorType& input(size_t which) const override {
    return declared_.input(which);
  }
  [[nodiscard]] const TensorType& output(size_t which = 0) const override {
    return declared_.output(which);
  }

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

  /// Gives a variable tensor among the inputs its next elements, in any shape.
  void update(size_t which, Value elements) const;

  /// Applies a fused activation to real numbers, or to the output's stored elements.
  [[nodiscard]] Value activate(Value y, schema::Activation activation) const;

  /// Throws if `y` is neither real numbers for a quantised output, nor of the declared type.
  [[nodiscard]] Value store(Value y, size_t which = 0) const override;

 private:
  const Declaration& declared_;
  Values& inputs_;
  mutable OptionsReader options_;
  mutable CustomOptionsReader custom_options_;
  mutable bool has_read_intermediates_ = false;
};

}  // namespace fuselet::tflite
