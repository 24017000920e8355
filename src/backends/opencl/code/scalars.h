// Element types and the instructions of a `ScalarProgram`, in OpenCL C.
#pragma once

#include "backends/opencl/code/code.h"
#include "base/scalar_program.h"

namespace fuselet::opencl {

/// Of a variable. A float16 is held as a float. Kernels also have `wide` and `uwide`, the widest
/// integers of their device.
std::string_view type_name(DataType dtype);

Scalar literal(DataType dtype, double real, int64_t integer);
inline Scalar literal(float real) { return literal(DataType::float32, real, 0); }

/// Any instruction but an input, a constant or a lookup. `from` is its first argument's type.
Scalar apply(Code& code, ScalarOp op, DataType result, DataType from, const Scalar& a,
             const Scalar& b = {}, const Scalar& c = {});

/// The device's quick approximation to a function of float32, if it has one.
std::optional<Scalar> apply_quickly(Code& code, ScalarOp op, const Scalar& a, const Scalar& b);

}  // namespace fuselet::opencl
