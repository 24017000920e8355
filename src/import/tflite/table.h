// The tables from TFLite's operators to graph nodes.
#pragma once

#include <map>
#include <variant>

#include "graph/prelude.h"
#include "import/tflite/operation.h"

namespace fuselet::tflite {

struct Rule {
  /// The operator's name, as `operator_name` gives it.
  std::string_view name;
  /// Gives each output as its stored elements, or as real numbers that are then quantised.
  std::variant<Value (*)(const Operation&), Values (*)(const Operation&)> lower;
  /// Called at load. Names a variant of the operator that the rule does not support, such as
  /// "shuffled weights", or returns an empty string.
  std::string_view (*lacks)(const Declaration&) = nullptr;
  /// Only for an operator whose output shapes depend on the data.
  Prelude<Operation> prelude{};
};

std::span<const Rule> argmax_pool_rules();
std::span<const Rule> detection_rules();
std::span<const Rule> elementwise_rules();
std::span<const Rule> flex_rules();
std::span<const Rule> lookup_rules();
std::span<const Rule> product_rules();
std::span<const Rule> random_rules();
std::span<const Rule> recurrent_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> scatter_rules();
std::span<const Rule> search_rules();
std::span<const Rule> shape_rules();
std::span<const Rule> signal_rules();
std::span<const Rule> slice_rules();
std::span<const Rule> spatial_rules();
std::span<const Rule> stablehlo_rules();
std::span<const Rule> transposed_conv_rules();

/// The rules of all tables, by name.
const std::map<std::string_view, const Rule*>& all_rules();

/// Runs the rule, and returns each of the operator's outputs in its declared element type. Throws
/// if the operator has an input or an option that the rule did not read.
Values lower(const Rule& rule, const Operation& op);

}  // namespace fuselet::tflite
