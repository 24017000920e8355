// The operators that the ONNX importer accepts: a file in rules/ for each family, and a rule for
// each operator, which serves every opset.
#pragma once

#include <limits>
#include <variant>

#include "graph/prelude.h"
#include "import/onnx/expansion.h"

namespace fuselet::onnx {

/// The supported opsets of the standard domain.
inline constexpr int64_t oldest_opset = 7;
inline constexpr int64_t newest_opset = 29;

/// The domain of ONNX Runtime's own operators.
inline constexpr std::string_view microsoft = "com.microsoft";
inline constexpr int64_t newest_microsoft_opset = 1;
/// The domain of classical machine learning.
inline constexpr std::string_view machine_learning = "ai.onnx.ml";
inline constexpr int64_t newest_machine_learning_opset = 5;

inline constexpr size_t any_number = std::numeric_limits<size_t>::max();

struct Rule {
  std::string_view name;
  /// The largest number of inputs that any opset allows.
  size_t most_inputs;
  /// The attributes of all opsets, separated by spaces. A node with another is refused at load.
  /// Listing one does not accept it: `lower` must read it too (see `Node::require_all_read`).
  std::string_view attributes;
  /// Gives one output or several (see `Lowering`), or writes the node's statements itself.
  std::variant<Value (*)(const Node&), Values (*)(const Node&), void (*)(const Expansion&)> lower;
  /// Empty for the standard operators.
  std::string_view domain{};
  /// Only for an operator whose output shapes depend on the data. The prelude, and not `lower`,
  /// must then read every input and attribute.
  Prelude<Node> prelude{};
};

using Rules = std::span<const Rule>;

Rules activation_rules();
Rules arithmetic_rules();
Rules attention_rules();
Rules constant_rules();
Rules control_flow_rules();
Rules cumulative_rules();
Rules fused_rules();
Rules indexing_rules();
Rules linear_attention_rules();
Rules normalization_rules();
Rules packing_rules();
Rules packed_block_rules();
Rules pooling_rules();
Rules product_rules();
Rules quantization_rules();
Rules random_rules();
Rules recurrent_rules();
Rules reduction_rules();
Rules resize_rules();
Rules sampling_rules();
Rules scattering_rules();
Rules searching_rules();
Rules sequence_rules();
Rules shape_rules();
Rules signal_rules();
Rules transposed_conv_rules();
Rules withdrawn_rules();

/// Sorted by domain, and then by name.
Rules all_rules();

/// Null if the operator has no rule.
const Rule* find_rule(std::string_view domain, std::string_view name);

/// Throws if the node has an input or an attribute that the rule does not list.
void require_listed(const Rule& rule, const NodeMessage& node);

}  // namespace fuselet::onnx
