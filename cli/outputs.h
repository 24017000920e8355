// Saves a run's outputs in a folder.
#pragma once

#include <fuselet/tensor.h>

#include <filesystem>
#include <span>

namespace fuselet::cli {

/// Creates the folder, and writes an .npy file directly in it for each output.
void save_outputs(const std::filesystem::path& folder, std::span<const TensorView> outputs);

}  // namespace fuselet::cli
