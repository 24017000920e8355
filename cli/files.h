// Reading and writing whole files.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace fuselet::cli {

/// Reads all of a file or a pipe. An `Error` does not name the path, so the caller should add it.
std::string read_file(const std::filesystem::path& path);

/// Writes `parts` one after the other. The path holds either its old content or all of the new.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

/// Writes to a path that the user named. It follows a link, and writes straight to a pipe or a
/// device.
void write_to(const std::filesystem::path& path, std::string_view content);

}  // namespace fuselet::cli
