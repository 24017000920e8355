// What a container allows this process.
#pragma once

#include <filesystem>
#include <vector>

#include "base/sizes.h"

namespace fuselet {

/// The folders of this process's group of version 2, and of those above it.
std::vector<std::filesystem::path> control_groups();

/// 0 if the file is missing, or holds a word such as "max".
int64_t number_in(const std::filesystem::path& file);

}  // namespace fuselet
