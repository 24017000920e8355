// NumPy's .npy format.
#pragma once

#include <filesystem>
#include <string_view>

#include "tensor.h"

namespace fuselet::cli {

bool is_npy(std::string_view file);

/// Reads versions 1 to 3, in either byte order and either array order, as a native row-major
/// tensor.
Tensor decode_npy(std::string_view file);

void write_npy(const std::filesystem::path& path, const TensorView& tensor);

}  // namespace fuselet::cli
