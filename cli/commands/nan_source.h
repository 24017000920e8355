// Finds where a model's NaNs come from.
#pragma once

#include "commands/commands.h"

namespace fuselet::cli {

bool has_nan(const TensorView& tensor);

/// Runs the model again with all its tensors as outputs, and notes the first node that gives NaN.
void note_nan_source(const ModelOptions& options, const Model& model,
                     std::span<const TensorView> inputs);

}  // namespace fuselet::cli
