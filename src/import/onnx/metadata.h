// What an ONNX file's metadata states about the model's inputs and outputs.
#pragma once

#include <fuselet/descriptions.h>

#include "import/onnx/messages.h"

namespace fuselet::onnx {

/// Sets `scaling` and `is_bgr` of those `inputs` that are pictures. A run does not need the
/// metadata, so a value that makes no sense is no error: it states nothing.
void describe_pictures(const ModelMessage& model, std::vector<TensorInfo>& inputs);

/// Sets the scaling, the meanings and the labels of a model that Ultralytics exported.
void describe_ultralytics(const ModelMessage& model, std::vector<TensorInfo>& inputs,
                          std::vector<TensorInfo>& outputs);

}  // namespace fuselet::onnx
