// ONNX's element types and stored tensors.
#pragma once

#include "graph/module.h"
#include "import/onnx/messages.h"
#include "import/onnx/storage.h"

namespace fuselet::onnx {

/// The type that a `TensorProto.DataType` numbers. Throws, with its name, if we have none for it.
DataType element_type(int64_t number);

std::string_view name_of(const TensorMessage& message);

/// The elements stay in their file: those that are not stored as they lie in memory are decoded
/// whenever they are read. If `may_widen`, integers of 2 and 4 bits become bytes.
/// Otherwise those are refused.
Local read_tensor(const TensorMessage& message, const Storage& storage, bool may_widen = false);

}  // namespace fuselet::onnx
