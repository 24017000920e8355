// Float16 and bfloat16 models are computed in float32. A result is rounded only where that shows:
// at an output, at an explicit Cast, and where it passes from one plan to another.
#pragma once

#include "base/function_ref.h"
#include "graph/graph.h"

namespace fuselet::onnx {

/// Casts floats of 16 bits to float32, and leaves other types alone. Given a result of `narrowed`,
/// it returns the value from before the rounding.
Value widened(Value x);
/// A cast that `widened` may undo.
Value narrowed(Value x, DataType dtype);

/// Calls `lower` with widened inputs, and narrows its results if the operator's type has 16 bits.
Values lower_in_float32(std::string_view op_type, const Values& inputs,
                        FunctionRef<Values(const Values&)> lower);

}  // namespace fuselet::onnx
