// From the bytes of a file to a module.
#pragma once

#include <filesystem>

#include "graph/module.h"

namespace fuselet {

/// Tells the format by the content. `path` is the file's, and is empty if there is no file.
Module import_model(const FilePtr& file, const std::filesystem::path& path);

}  // namespace fuselet
