// Turns a picture into the tensor that a model's input asks for.
#pragma once

#include <fuselet/fuselet.h>

#include <string_view>
#include <vector>

#include "tensor.h"

namespace fuselet::cli {

/// The model sees (pixel - mean) / deviation, for pixels from 0 to 255. Each list has one value, a
/// value per channel, or none for the default.
struct Normalization {
  /// The default of both, which maps pixels to [-1, 1].
  static constexpr float half_range = 127.5F;

  std::vector<float> mean{};
  std::vector<float> deviation{};
};

/// Decodes, resizes, lays out and scales the picture in `file`.
Tensor image_tensor(std::string_view file, const TensorInfo& input,
                    const Normalization& normalization);

}  // namespace fuselet::cli
