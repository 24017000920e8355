// One operation with the values of its inputs, as a rule sees it.
#pragma once

#include "import/common/operand_view.h"
#include "nnapi/network.h"

namespace fuselet::nnapi {

class Operation final : public OperandView {
 public:
  Operation(const Network& network, const OperationEntry& entry, Graph& graph, const Values& inputs)
      : OperandView(graph, inputs, entry.inputs.size()), network_(network), entry_(entry) {}

  [[nodiscard]] const OperationEntry& entry() const { return entry_; }
  [[nodiscard]] size_t output_count() const { return entry_.outputs.size(); }
  [[nodiscard]] const OperandType& input(size_t which) const override {
    return network_.operands[entry_.inputs[which]].type;
  }
  [[nodiscard]] const OperandType& output(size_t which = 0) const override {
    return network_.operands[entry_.outputs[which]].type;
  }

  /// False if the operand is omitted, or the list ends before it.
  [[nodiscard]] bool flag(size_t which) const {
    return has(which) && (*this)[which].integer() != 0;
  }
  /// The number of consecutive INT32 scalars from input `first` on. It tells explicit padding from
  /// implicit.
  [[nodiscard]] size_t integers_from(size_t first) const;

  /// Applies the `FuseCode` in input `which` to real numbers.
  [[nodiscard]] Value activate(Value y, size_t which) const;
  /// Also casts float32 to the type of the output.
  [[nodiscard]] Value store(Value y, size_t which = 0) const override;
  /// Throws if the output is quantised with another scale or zero point. `zero_point` is that for
  /// unsigned bytes, and signed ones must have 128 less.
  void require_quantization(float scale, int32_t zero_point) const;

 private:
  /// Also widens float16, since all floats are computed in float32.
  [[nodiscard]] Value to_real(size_t which, Value stored) const override;

  const Network& network_;
  const OperationEntry& entry_;
};

/// Moves the images of an operation that takes either layout to channels last, and back.
class ImageLayout {
 public:
  /// Input `flag`, if it is there, says whether channels come first.
  ImageLayout(const Operation& op, size_t flag) : op_(op), channels_first_(op.flag(flag)) {}

  [[nodiscard]] bool has_channels_first() const { return channels_first_; }
  [[nodiscard]] Value stored(size_t which = 0) const;
  [[nodiscard]] Value real(size_t which = 0) const { return op_.real(which, stored(which)); }
  [[nodiscard]] Value result(Value y) const;

 private:
  const Operation& op_;
  bool channels_first_;
};

}  // namespace fuselet::nnapi
