// For passes that recognise a function which a file spells out in arithmetic.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include "graph/rewriter.h"
#include "ops/math/elementwise.h"

namespace fuselet {

/// Follows arithmetic backwards from its result, and notes the nodes that it passes. A step that
/// does not match gives null, and so does every step from there.
struct Spelling {
  std::vector<const Node*> nodes;

  /// Operand `which` of the `op` that computes `value`.
  Value argument(Value value, ScalarOp op, size_t which) {
    if (computed_by(value) != op) return {};
    nodes.push_back(value.producer());
    return value.producer()->inputs[which];
  }

  /// The input of the `Op` that makes `value`.
  template <class Op>
  Value input_of(Value value, size_t which = 0) {
    if (made_by<Op>(value) == nullptr) return {};
    nodes.push_back(value.producer());
    return value.producer()->inputs[which];
  }

  /// Calls `match(a, b)` with both orders of the operands of `op`, until it returns true.
  template <class Match>
  bool either_order(Value value, ScalarOp op, const Match& match) {
    const Value a = argument(value, op, 0);
    return a && (match(a, value.producer()->inputs[1]) || match(value.producer()->inputs[1], a));
  }

  static std::optional<double> scalar(Value value) {
    return value && value.constant() && value.size() == 1 ? std::optional(value.real())
                                                          : std::nullopt;
  }

  /// What `value` is a multiple of by constant scalars, with which `factor` is multiplied.
  Value unscaled(Value value, double& factor) {
    while (value) {
      const ScalarOp op = computed_by(value);
      if (op != ScalarOp::mul && op != ScalarOp::div) break;
      const Values& args = value.producer()->inputs;
      const size_t which = op == ScalarOp::mul && scalar(args[0]) ? 0 : 1;
      const std::optional<double> number = scalar(args[which]);
      if (!number || !std::isnormal(*number) || args[1 - which].rank() != value.rank()) break;
      factor = op == ScalarOp::mul ? factor * *number : factor / *number;
      value = argument(value, op, 1 - which);
    }
    return value;
  }

  static bool is_scalar(Value value, double expected) { return scalar(value) == expected; }
};

/// Replaces each node whose result a `Matcher` recognises. That is a `Spelling` made from a value,
/// which converts to whether it matched, and whose `build` adds the replacement.
template <class Matcher>
GraphPtr replace_spellings(GraphPtr graph) {
  const auto matches = [](const Node& node) { return static_cast<bool>(Matcher(node.outputs[0])); };
  if (std::ranges::none_of(graph->nodes(), matches)) return graph;
  return rewrite(*graph, [](Rewriter& now, const Node& node) {
    const Matcher match(node.outputs[0]);
    if (!match) return Values{};
    for (const Node* covered : match.nodes) now.absorb(*covered);
    return Values{match.build(now)};
  });
}

}  // namespace fuselet
