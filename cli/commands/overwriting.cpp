#include "commands/overwriting.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <optional>

namespace fuselet::cli {
namespace {

/// Identifies a regular file. Anything else gives nothing, since writing to a pipe or a terminal
/// destroys no data.
std::optional<std::pair<dev_t, ino_t>> inode_of(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

ProtectedFiles::ProtectedFiles(const ModelOptions& options, const Model& model) {
  const std::filesystem::path path = options.path;
  // The path may lead into a bundle.
  for (std::filesystem::path part = path; part.has_relative_path(); part = part.parent_path())
    add(part, "the model");
  for (const std::string& location : model.info().external_files)
    add(path.parent_path() / location, "the model's external data");
  for (const std::string& argument : options.inputs.files)
    add(split_argument(inputs_to_feed(model, options.signature, options.inputs), argument).second,
        "the input");
}

void ProtectedFiles::add(const std::filesystem::path& path, std::string_view role) {
  if (const auto inode = inode_of(path))
    descriptions_.emplace(*inode, fmt::format("{} {}", role, path.string()));
}

void ProtectedFiles::check(const std::filesystem::path& output) const {
  const auto inode = inode_of(destination(output));
  if (!inode || !descriptions_.contains(*inode)) return;
  throw Error(fmt::format("writing {} would overwrite {}: choose another place for the output",
                          output.string(), descriptions_.at(*inode)));
}

std::filesystem::path destination(const std::filesystem::path& path) {
  std::filesystem::path reached = ".";
  // The path is resolved one component at a time, since a link may come after "missing/..".
  for (const std::filesystem::path& component : path) {
    std::error_code error;
    reached = weakly_canonical(reached / component, error);
    if (error) return path;
  }
  return reached;
}

}  // namespace fuselet::cli
