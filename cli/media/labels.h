// Files of class names.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace fuselet::cli {

/// Names by the number of their class. A file that gives the numbers may leave some out.
using Labels = std::map<std::size_t, std::string>;

/// Reads plain or numbered lines, a table, JSON or YAML, in UTF-8. The result is never empty.
Labels read_labels(const std::filesystem::path& path);

/// Returns a label for each of `classes` scores, or none if the counts cannot be reconciled.
std::vector<std::string> fit_labels(const Labels& labels, std::size_t classes);

}  // namespace fuselet::cli
