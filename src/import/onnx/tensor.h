// ONNX's element types and stored tensors.
#pragma once

#include "graph/module.h"

namespace fuselet::onnx {

/// The type that a `TensorProto.DataType` numbers. Throws, with its name, if we have none for it.
DataType element_type(int64_t number);

/// Reads a `TensorProto` that lies in `file`. The elements stay there: those that are not stored
/// as they lie in memory are decoded whenever they are read.
Symbol read_tensor(std::string_view message, const FilePtr& file);

}  // namespace fuselet::onnx
