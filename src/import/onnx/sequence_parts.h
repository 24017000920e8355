// A module has only tensors, so each sequence of a file becomes the three of a `TensorList`.
#pragma once

#include <deque>
#include <string>

#include "import/onnx/messages.h"

namespace fuselet::onnx {

/// Puts two more names after that of each sequence, in the inputs and outputs of all nodes,
/// subgraphs and functions. `names` gets the new ones. Throws if a node has a sequence where it
/// needs a tensor, or the reverse.
void spell_out_sequences(ModelMessage& model, std::deque<std::string>& names);

}  // namespace fuselet::onnx
