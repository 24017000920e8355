// From a TFLite file to a module.
#pragma once

#include "graph/module.h"

namespace fuselet {

/// The offset of the root table and the identifier.
inline constexpr size_t tflite_header_size = 8;

bool looks_like_tflite(std::span<const std::byte> bytes);

/// Throws `Error` if the file is damaged. Operators and features that are not supported are listed
/// in the module.
Module import_tflite(const FilePtr& file);

/// The operators that have a rule, and the builtin ones that have none.
struct TfliteOperators {
  std::vector<std::string> accepted{};
  std::vector<std::string> refused{};
};
TfliteOperators tflite_operators();

}  // namespace fuselet
