// Turns a sound into the tensor that a model's input asks for.
#pragma once

#include "media/wav.h"
#include "tensor.h"

namespace fuselet::cli {

/// Decodes the WAV in `file`, resamples it to `rate`, and cuts or pads it to the input's length.
Tensor audio_tensor(std::string_view file, const TensorInfo& input, int rate);

}  // namespace fuselet::cli
