// For passes that recognise a function which a file spells out in arithmetic.
#pragma once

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

  static bool is_scalar(Value value, double expected) {
    return value && value.constant() && value.size() == 1 && value.real() == expected;
  }
};

}  // namespace fuselet
