// The table from NNAPI's operations to graph nodes.
#pragma once

#include <utility>
#include <variant>

#include "graph/prelude.h"
#include "nnapi/operation.h"

/// The first two fields of a rule.
#define FUSELET_OPERATION(name) ANEURALNETWORKS_##name, #name

namespace fuselet::nnapi {

struct Rule {
  int32_t code;
  std::string_view name;
  /// The letters, as in `Kind`, of the types that T may stand for.
  std::string_view types;
  /// One or more of "inputs>outputs", with a letter for each operand. A number repeats the letter
  /// before it, `*` repeats it freely, and the list may end at a `|`. Beside those of `Kind`:
  ///
  ///     T  the same in all places         =  T, quantised as the first T is
  ///     r  a float scalar that suits T    s  the same, but an integer unless T is a float
  ///     w  weights: T, or per channel     c  a bias: T, or else int32
  ///     x  boxes: T, or else 16 bits      a  anchors: T, or else 16 symmetric bits
  ///     G  any float tensor               Q  any 8-bit asymmetric tensor
  ///     N  any of F, H, I and U           A  anything but a model
  std::string_view forms;
  /// Of an input that is T, or 0 for any.
  size_t most_axes = 0;
  /// Gives each output as its stored elements, or as real numbers. Null for IF and WHILE.
  std::variant<Value (*)(const Operation&), Values (*)(const Operation&)> lower{};
  /// Whether some of its tensors may be omitted.
  bool has_optional_inputs = false;
  /// Where the shapes of the outputs depend on the data.
  Prelude<Operation> prelude{};

  [[nodiscard]] bool is_control_flow() const {
    return code == ANEURALNETWORKS_IF || code == ANEURALNETWORKS_WHILE;
  }
};

std::span<const Rule> detection_rules();
std::span<const Rule> elementwise_rules();
std::span<const Rule> product_rules();
std::span<const Rule> recurrent_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> shape_rules();
std::span<const Rule> spatial_rules();

/// Throws if there is no such operation.
const Rule& rule_of(int32_t code);

/// Throws unless the operands have one of the rule's forms.
void check_form(const Network& network, const OperationEntry& operation);

/// Runs the rule, and returns each output as the model declares it.
Values lower(const Operation& op);

}  // namespace fuselet::nnapi
