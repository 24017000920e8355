// From an ONNX file to a module.
#pragma once

#include <filesystem>

#include "graph/module.h"

namespace fuselet {

/// Whether the bytes begin as an ONNX model does. True of one that is cut off, too.
bool looks_like_onnx(std::span<const std::byte> bytes);

/// `path` is the file's, and is empty if there is no file.
Module import_onnx(const FilePtr& file, const std::filesystem::path& path);

}  // namespace fuselet
