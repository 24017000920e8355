// From the bytes of a file to a module.
#pragma once

#include <filesystem>

#include "graph/module.h"

namespace fuselet {

/// Tells the format by the content. `folder` holds the file, and is empty if there is no file.
Module import_model(const FilePtr& file, const std::filesystem::path& folder);

}  // namespace fuselet
