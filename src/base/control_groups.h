// What a container allows this process.
#pragma once

#include <filesystem>
#include <vector>

#include <string_view>
#include "base/sizes.h"

namespace fuselet {

/// The folders of this process's control groups and of those above them: of version 2, and of
/// version 1 for a `controller` such as "memory". `process` is laid out like /proc/self.
std::vector<std::filesystem::path> control_groups(
    std::string_view controller, const std::filesystem::path& process = "/proc/self");

/// 0 if the file is missing, or holds a word such as "max".
int64_t number_in(const std::filesystem::path& file);

}  // namespace fuselet
