// What users may learn of a module's tensors, and change about those that go in and out.
#pragma once

#include <fuselet/fuselet.h>

#include "graph/module.h"

namespace fuselet {

bool is_quantized(const Module& module);
ModelInfo summarize(const Module& module);

/// Applies `extra_outputs` and `input_shapes`.
void adjust_entry_points(Module& module, const LoadOptions& options);

}  // namespace fuselet
