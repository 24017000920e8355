// Turns a picture into the tensor that a model's input asks for.
#pragma once

#include <fuselet/fuselet.h>

#include <string_view>
#include <vector>

#include "tensor.h"

namespace fuselet::cli {

/// How pixels become an input's values.
struct PixelOptions {
  /// The values of `--mean` and `--std`. A list is empty if its flag was not given.
  InputScaling flags{};
  /// Whether an unknown scaling may be guessed. That suits commands that show no answer.
  bool may_assume_scaling = true;
};

/// Neither the model's file nor the flags say how to scale a picture.
class UnknownScaling : public Error {
 public:
  using Error::Error;
};

/// Decodes, resizes, lays out and scales the picture in `file`.
Tensor image_tensor(std::string_view file, const TensorInfo& input, const PixelOptions& options);

}  // namespace fuselet::cli
