// Turns the graphs of an ONNX model into functions, and their nodes into statements.
#pragma once

#include "graph/module.h"
#include "import/onnx/messages.h"
#include "import/onnx/storage.h"

namespace fuselet::onnx {

/// The last is the main graph. One error names all operators that are not supported.
std::vector<Function> import_functions(const ModelMessage& model,
                                       const std::shared_ptr<const Storage>& storage);

}  // namespace fuselet::onnx
