// Keeps what a command writes from replacing what it reads.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>
#include <utility>

#include "commands/commands.h"

namespace fuselet::cli {

/// The files that a command reads. Each is known by its inode, whatever link or spelling names it.
class ProtectedFiles {
 public:
  /// Starts with the model's file, its external data, and the files given for its inputs.
  ProtectedFiles(const ModelOptions& options, const Model& model);

  /// `role` names the file in an error, such as "the labels".
  void add(const std::filesystem::path& path, std::string_view role);

  /// Throws `Error` if `output` is one of the files.
  void check(const std::filesystem::path& output) const;

 private:
  std::map<std::pair<dev_t, ino_t>, std::string> descriptions_;
};

/// Returns where `path` will lead once its missing folders exist, with all links followed.
std::filesystem::path destination(const std::filesystem::path& path);

}  // namespace fuselet::cli
