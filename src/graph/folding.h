// Constant folding of one node.
#pragma once

#include "graph/operator.h"

namespace fuselet {

/// The bytes of `outputs[which]`, where all of `inputs` are constant. Small results are computed
/// at once, and large ones each time they are read.
ConstantPtr fold(const Operator& op, const Values& inputs, const Values& outputs, size_t which);

}  // namespace fuselet
