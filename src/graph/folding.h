// Constant folding of one node.
#pragma once

#include "graph/operator.h"

namespace fuselet {

/// A node with all that it needs to outlive its graph.
struct Evaluation {
  Operator op;
  TensorTypes input_types{};
  std::vector<ConstantPtr> inputs{};
  TensorTypes output_types{};

  [[nodiscard]] Buffer run(size_t which) const;
};

/// Output `which`, computed each time that it is read.
ConstantPtr deferred(Evaluation evaluation, size_t which = 0);

/// The operator that computes a constant when it is read, if that is an `Op`.
template <class Op>
const Op* evaluated_by(const Constant& constant) {
  return constant.evaluation() != nullptr ? constant.evaluation()->op.as<Op>() : nullptr;
}

/// The bytes of `outputs[which]`, where all of `inputs` are constant. Small results are computed
/// at once, and large ones each time they are read.
ConstantPtr fold(const Operator& op, const Values& inputs, const Values& outputs, size_t which);

}  // namespace fuselet
