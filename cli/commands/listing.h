// The files that a folder or a pattern stands for.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fuselet::cli {

/// Whether `path` is a folder, or has a wildcard and is no file's own name.
bool stands_for_many(const std::string& path);

/// Lists a folder's files at any depth, except those that are hidden or within `skipped`. They come
/// in the order of their paths. Throws `Error` if there is none.
std::vector<std::string> list_files(const std::string& path,
                                    const std::optional<std::string>& skipped);

}  // namespace fuselet::cli
