// The names that subgraphs and a model's own functions take from the place where they are used.
#pragma once

#include "import/onnx/messages.h"

namespace fuselet::onnx {

/// What the node's subgraphs read from the graphs around them, each name once.
Names captures(const NodeMessage& node);

/// The function's body with the attributes of `call`, and without the inputs that it leaves out.
/// `copied` counts what all calls have copied, in bytes of the file. Throws once that is too much.
GraphMessage instantiate(const FunctionMessage& function, const NodeMessage& call, int64_t& copied);

}  // namespace fuselet::onnx
