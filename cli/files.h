// Reading and writing whole files.
#pragma once

#include <cstdio>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

namespace fuselet::cli {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

// An `Error` from these three does not name the path, so the caller should add it.

/// Opens a file or a pipe. The path "-" is standard input.
File open_file(const std::filesystem::path& path);
/// Appends up to `count` more of the file's bytes to `content`, which grows only as they arrive.
void read_more(std::FILE& file, std::string& content, std::size_t count = SIZE_MAX);
std::string read_file(const std::filesystem::path& path);

/// Throws the error for a kind of file whose library was absent when the command was built.
[[noreturn]] void refuse_without(std::string_view library);

/// Writes `parts` one after the other. The path holds either its old content or all of the new.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

/// Writes to a path that the user named. It follows a link, and writes straight to a pipe or a
/// device.
void write_to(const std::filesystem::path& path, std::string_view content);

}  // namespace fuselet::cli
