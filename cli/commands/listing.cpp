#include "commands/listing.h"

#include <fmt/format.h>
#include <fuselet/error.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>

namespace fuselet::cli {
namespace {

namespace fs = std::filesystem;

/// A folder that cannot be read is listed itself, to be reported as a bad file is.
void add_folder(const fs::path& folder, const std::optional<std::string>& skipped,
                std::vector<std::string>& files) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) files.push_back(folder);
  for (const fs::directory_entry& entry : entries) {
    if (entry.path().filename().string().starts_with('.')) continue;
    if (!entry.is_directory(error)) {
      if (!entry.is_other(error)) files.push_back(entry.path());
    } else if (!entry.is_symlink(error) && !(skipped && fs::equivalent(entry, *skipped, error))) {
      add_folder(entry, skipped, files);
    }
  }
}

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

}  // namespace

bool stands_for_many(const std::string& path) {
  std::error_code unknown;
  return fs::is_directory(path, unknown) ||
         (path.find_first_of("*?[") != std::string::npos && !fs::exists(path, unknown));
}

std::vector<std::string> list_files(const std::string& path,
                                    const std::optional<std::string>& skipped) {
  if (!stands_for_many(path)) return {path};
  std::error_code unknown;
  const bool is_folder = fs::is_directory(path, unknown);
  std::vector<std::string> files;
  for (const std::string& match : is_folder ? std::vector{path} : matches_of(path)) {
    if (fs::is_directory(match, unknown)) {
      add_folder(match, skipped, files);
    } else {
      files.push_back(match);
    }
  }
  if (files.empty())
    throw Error(
        fmt::format("{}: {}", path, is_folder ? "the folder has no files" : "no file matches"));
  std::ranges::sort(files);
  return files;
}

}  // namespace fuselet::cli
