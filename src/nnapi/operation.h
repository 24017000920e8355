// One operation with the values of its inputs, as the rules of the table see it.
#pragma once

#include "graph/graph.h"
#include "nnapi/network.h"

namespace fuselet::nnapi {

class Operation {
 public:
  Operation(const Network& network, const OperationEntry& entry, Graph& graph, const Values& inputs)
      : network_(network), entry_(entry), graph_(graph), inputs_(inputs) {}

  [[nodiscard]] const OperationEntry& entry() const { return entry_; }
  [[nodiscard]] Graph& graph() const { return graph_; }
  [[nodiscard]] size_t input_count() const { return entry_.inputs.size(); }
  [[nodiscard]] size_t output_count() const { return entry_.outputs.size(); }
  [[nodiscard]] const OperandType& input(size_t which) const {
    return network_.operands[entry_.inputs[which]].type;
  }
  [[nodiscard]] const OperandType& output(size_t which = 0) const {
    return network_.operands[entry_.outputs[which]].type;
  }

  [[nodiscard]] bool has(size_t which) const { return which < input_count() && inputs_[which]; }
  /// An input's stored elements. Throws if it is omitted.
  [[nodiscard]] Value operator[](size_t which) const;
  /// The same, for one that must have `rank` axes.
  [[nodiscard]] Value of_rank(size_t which, int rank) const;
  /// A result of the rule's prelude.
  [[nodiscard]] Value found(size_t which) const { return inputs_[input_count() + which]; }
  /// False if the operand is omitted, or the list ends before it.
  [[nodiscard]] bool flag(size_t which) const {
    return has(which) && (*this)[which].integer() != 0;
  }
  /// How many INT32 scalars follow each other from `first`, which tells an operation's forms
  /// apart.
  [[nodiscard]] size_t integers_from(size_t first) const;

  /// The numbers that an input stands for: float32 in place of halves and quantised integers.
  [[nodiscard]] Value real(size_t which) const { return real(which, (*this)[which]); }
  /// The same for `moved`, which is the input's stored elements in another shape.
  [[nodiscard]] Value real(size_t which, Value moved) const;
  [[nodiscard]] Value optional_real(size_t which) const {
    return has(which) ? real(which) : Value{};
  }
  /// An input's stored elements, requantised if the output's parameters are others.
  [[nodiscard]] Value like_output(size_t which) const;
  /// A scalar that stands for 0 in the output.
  [[nodiscard]] Value zero() const;

  /// Applies the `FuseCode` in input `which` to real numbers.
  [[nodiscard]] Value activate(Value y, size_t which) const;
  /// `y` as an output stores it, unless it is that already.
  [[nodiscard]] Value store(Value y, size_t which = 0) const;
  /// Throws if the output is quantised in another way. The zero point is that of unsigned bytes.
  void require_quantization(float scale, int32_t zero_point) const;

 private:
  const Network& network_;
  const OperationEntry& entry_;
  Graph& graph_;
  const Values& inputs_;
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
