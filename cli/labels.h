// Files of class names.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace fuselet::cli {

/// One label a line, in UTF-8, with any line end.
std::vector<std::string> read_labels(const std::filesystem::path& path);

/// A label for each of `classes` scores, or none if the counts cannot be reconciled.
std::vector<std::string> fit_labels(std::vector<std::string> labels, std::size_t classes);

}  // namespace fuselet::cli
