// What an ONNX file's metadata states about the pictures that the model takes.
#pragma once

#include <fuselet/descriptions.h>

#include "import/onnx/messages.h"

namespace fuselet::onnx {

/// Sets `scaling` and `is_bgr` of those `inputs` that are pictures. A run does not need the
/// metadata, so a value that makes no sense is no error: it states nothing.
void describe_pictures(const ModelMessage& model, std::vector<TensorInfo>& inputs);

}  // namespace fuselet::onnx
