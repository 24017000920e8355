// The operators that the ONNX importer accepts: a file in rows/ for each family, and a row for each
// operator, which serves every opset.
#pragma once

#include <limits>
#include <variant>

#include "graph/prelude.h"
#include "import/onnx/expansion.h"

namespace fuselet::onnx {

/// Of the standard domain.
inline constexpr int64_t oldest_opset = 7;
inline constexpr int64_t newest_opset = 25;

/// The domain of ONNX Runtime's own operators.
inline constexpr std::string_view microsoft = "com.microsoft";
inline constexpr int64_t newest_microsoft_opset = 1;
/// The domain of classical machine learning.
inline constexpr std::string_view machine_learning = "ai.onnx.ml";
inline constexpr int64_t newest_machine_learning_opset = 5;

inline constexpr size_t any_number = std::numeric_limits<size_t>::max();

struct Row {
  std::string_view name;
  /// In any opset.
  size_t most_inputs;
  /// Those of any opset, separated by spaces. A node with another is refused at load. Listing one
  /// is not enough to accept it: `lower` must read it too (see `Node::require_all_read`).
  std::string_view attributes;
  /// Gives one output or several (see `Lowering`), or writes the node's statements itself.
  std::variant<Value (*)(const Node&), Values (*)(const Node&), void (*)(const Expansion&)> lower;
  /// Empty for the standard operators.
  std::string_view domain{};
  /// Where the shapes of the outputs depend on the data. It is then the part that must read all.
  Prelude<Node> prelude{};
};

using Rows = std::span<const Row>;

Rows activation_rows();
Rows arithmetic_rows();
Rows attention_rows();
Rows constant_rows();
Rows control_flow_rows();
Rows fused_rows();
Rows indexing_rows();
Rows normalization_rows();
Rows pooling_rows();
Rows product_rows();
Rows quantization_rows();
Rows recurrent_rows();
Rows reduction_rows();
Rows resize_rows();
Rows sampling_rows();
Rows scattering_rows();
Rows searching_rows();
Rows shape_rows();
Rows signal_rows();
Rows transposed_conv_rows();

/// Sorted by domain, and then by name.
Rows all_rows();

/// Null if there is none.
const Row* find_row(std::string_view domain, std::string_view name);

/// Throws if the node has an input or an attribute that the row does not list.
void require_listed(const Row& row, const NodeMessage& node);

}  // namespace fuselet::onnx
