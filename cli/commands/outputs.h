// Saves a run's outputs in a folder.
#pragma once

#include <fuselet/tensor.h>

#include <filesystem>
#include <span>

namespace fuselet::cli {

/// Turns names into safe file names, which are distinct even on a file system that ignores letter
/// case.
std::vector<std::string> file_stems(const std::vector<std::string>& names);

/// Whether a path of `-o` stands for one .npy file, and not for a folder.
inline bool names_array(const std::filesystem::path& path) {
  std::error_code unknown;
  return path.extension() == ".npy" && !is_directory(path, unknown);
}

/// Lists the .npy files in `folder` that `save_outputs` writes for outputs of these names.
std::vector<std::string> output_paths(const std::filesystem::path& folder,
                                      const std::vector<std::string>& names);

/// Creates the folder, writes an .npy file directly in it for each output, and returns their paths.
std::vector<std::string> save_outputs(const std::filesystem::path& folder,
                                      std::span<const TensorView> outputs);

}  // namespace fuselet::cli
