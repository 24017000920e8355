// Turns NumPy's files into the tensor that a model's input asks for.
#pragma once

#include <string_view>

#include "tensor.h"

namespace fuselet::cli {

/// Whether the file begins as an .npy or .npz file does.
bool is_array(std::string_view file);

/// From an .npz file, it takes the array of the input's name, or else the only one. Floats take the
/// input's type where NumPy's default is wider, and a batch of one is added if only that is
/// missing.
Tensor array_tensor(std::string_view file, const TensorInfo& input);

/// The names of the arrays in an .npz file. Empty for any other file.
std::vector<std::string> array_names(std::string_view file);

}  // namespace fuselet::cli
