// The table from NNAPI's operations to graph nodes.
#pragma once

#include <utility>
#include <variant>

#include "graph/prelude.h"
#include "nnapi/operation.h"
#include "nnapi/signature.h"

/// The first two fields of a rule.
#define FUSELET_OPERATION(id) .code = ANEURALNETWORKS_##id, .name = #id

namespace fuselet::nnapi {

struct Rule {
  int32_t code;
  std::string_view name;
  /// What `types::main` may stand for in the signatures.
  TypeSet main_types = types::any_but_model;
  std::vector<Signature> signatures;
  /// The limit on the rank of each input that is `types::main`.
  size_t max_rank = SIZE_MAX;
  /// Gives each output as its stored elements, or as real numbers. Null for IF and WHILE.
  std::variant<Value (*)(const Operation&), Values (*)(const Operation&)> lower{};
  /// Whether some of its tensors may be omitted.
  bool has_optional_inputs = false;
  /// Only for an operation whose output shapes depend on the data.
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

/// Runs the rule, and returns each output as the model declares it.
Values lower(const Operation& op);

}  // namespace fuselet::nnapi
