// The rules for weights that are quantised in blocks, for the table in quantization.cpp.
#pragma once

#include "import/onnx/node.h"

namespace fuselet::onnx {

/// The result of a DequantizeLinear of constant bytes in blocks. Null for any other.
Value constant_blocks(const Node& node);

Value blocked_matmul(const Node& node);
Value gather_blocks(const Node& node);

}  // namespace fuselet::onnx
