// Labels that come one to a line: plain, numbered, or as the rows of a table.
#pragma once

#include <optional>
#include <string_view>

#include "media/labels.h"

namespace fuselet::cli {

/// Parses a text that is all digits, if it is small enough to number a class.
std::optional<std::size_t> class_number(std::string_view digits);

/// Reads labels from lines. Throws `Error` where a name might otherwise go to the wrong class.
Labels labels_from_lines(std::string_view text);

}  // namespace fuselet::cli
