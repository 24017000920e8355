// From a finished model to a module.
#pragma once

#include "graph/module.h"
#include "nnapi/network.h"

namespace fuselet::nnapi {

/// The entry point takes the inputs that are not `omitted`. The module refers to `network`.
Module module_of(const Network& network, const std::vector<bool>& omitted);

/// Whether an input of the model is an operand that an execution might omit.
bool may_omit_inputs(const Network& network, const OperationEntry& operation);

}  // namespace fuselet::nnapi
