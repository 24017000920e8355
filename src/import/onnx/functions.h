// Turns the graphs of an ONNX model into functions, and their nodes into statements.
#pragma once

#include "base/function_ref.h"
#include "graph/module.h"
#include "import/onnx/messages.h"
#include "import/onnx/storage.h"

namespace fuselet::onnx {

/// Fills in the module's functions, of which the last is the main graph, and counts the operators.
/// It goes on after a node that it cannot import, so that all are noted as missing.
void import_functions(const ModelMessage& model, const std::shared_ptr<const Storage>& storage,
                      Module& module);

/// Calls `part`. Its `Error` is noted as missing, and is the module's refusal if that has none.
/// Returns that error's message, or nothing.
std::string note_fault(Module& module, const std::string& place, FunctionRef<void()> part);

}  // namespace fuselet::onnx
