// The tables from TFLite's operators to graph nodes.
#pragma once

#include <map>
#include <variant>

#include "graph/prelude.h"
#include "import/tflite/operation.h"

namespace fuselet::tflite {

struct Row {
  /// As `operator_name` gives it.
  std::string_view name;
  /// Gives each output as its stored elements, or as real numbers that are then quantised.
  std::variant<Value (*)(const Operation&), Values (*)(const Operation&)> lower;
  /// Asked at load: what the row lacks for this operator, such as "shuffled weights", or else
  /// nothing.
  std::string_view (*lacks)(const Declaration&) = nullptr;
  /// Where the shapes of the outputs depend on the data.
  Prelude<Operation> prelude{};
};

std::span<const Row> argmax_pool_rows();
std::span<const Row> detection_rows();
std::span<const Row> elementwise_rows();
std::span<const Row> lookup_rows();
std::span<const Row> product_rows();
std::span<const Row> recurrent_rows();
std::span<const Row> reduction_rows();
std::span<const Row> scatter_rows();
std::span<const Row> search_rows();
std::span<const Row> shape_rows();
std::span<const Row> signal_rows();
std::span<const Row> slice_rows();
std::span<const Row> spatial_rows();
std::span<const Row> stablehlo_rows();
std::span<const Row> transposed_conv_rows();

/// The rows of all tables, by name.
const std::map<std::string_view, const Row*>& all_rows();

/// Runs the row, and returns each of the operator's outputs in its declared element type. Throws if
/// the operator has an input or an option that the row did not read.
Values lower(const Row& row, const Operation& op);

}  // namespace fuselet::tflite
