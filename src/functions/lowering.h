// The public operations, in the graph's operators.
#pragma once

#include <fuselet/operations.h>

#include <optional>

#include "graph/graph.h"

namespace fuselet::functions {

/// Checks everything, and adds the nodes. `output` is the result's quantisation, if one is given.
Value lower(const Operation& operation, const Values& inputs, const Quantization& output);

/// Such as "Conv2d".
std::string_view name_of(const Operation& operation);

/// Empty if the operation has no such switch.
std::optional<bool> allows_fast_math(const Operation& operation);

/// Throws unless the description is valid.
TensorType type_of(const Description& description);

}  // namespace fuselet::functions
