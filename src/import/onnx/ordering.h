// ONNX asks for sorted nodes, but graphs that users have edited often lack that.
#pragma once

#include "graph/module.h"

namespace fuselet::onnx {

/// Moves each statement before its first reader, and so leaves a sorted function as it is. Cycles
/// are left for the verifier to report.
void sort_statements(Function& function);

}  // namespace fuselet::onnx
