// From a TFLite file to a module.
#pragma once

#include "graph/module.h"

namespace fuselet {

/// The offset of the root table and the identifier.
inline constexpr size_t tflite_header_size = 8;

bool looks_like_tflite(std::span<const std::byte> bytes);

/// Throws `Error` if the file is damaged, or with a list of all that it needs and we lack.
Module import_tflite(const FilePtr& file);

}  // namespace fuselet
