// From an ONNX file to a module.
#pragma once

#include <filesystem>

#include "graph/module.h"

namespace fuselet {

/// Whether the bytes begin as an ONNX model does. True of one that is cut off, too.
bool looks_like_onnx(std::span<const std::byte> bytes);

/// `folder` holds the file, and is empty if there is no file.
Module import_onnx(const FilePtr& file, const std::filesystem::path& folder);

}  // namespace fuselet
