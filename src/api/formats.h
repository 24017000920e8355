// From the bytes of a file to a module.
#pragma once

#include <filesystem>

#include "graph/module.h"

namespace fuselet {

/// Tells the format by the content. `path` is the file's, and is empty if there is no file.
Module import_model(const FilePtr& file, const std::filesystem::path& path);

/// The path may lead into a bundle. `in_place` is as for `MappedFile`.
Module import_from(const std::filesystem::path& path, bool in_place);

}  // namespace fuselet
