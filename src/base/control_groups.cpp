#include "base/control_groups.h"

#include <fstream>
#include <sstream>
#include "base/text.h"

namespace fuselet {

namespace {

bool lists(std::string_view with_commas, std::string_view word) {
  return text(",{},", with_commas).find(text(",{},", word)) != std::string::npos;
}

/// The group as "id:controllers:path" lines name it. Version 2 has no controllers.
std::filesystem::path group_of(std::string_view controller, const std::filesystem::path& process) {
  std::ifstream file(process / "cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    if (lists(controllers, controller)) return path;
  }
  return {};
}

}  // namespace

std::vector<std::filesystem::path> control_groups(std::string_view controller,
                                                  const std::filesystem::path& process) {
  std::vector<std::filesystem::path> folders;
  std::ifstream mounts(process / "mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const size_t kind_at = line.find(" - cgroup");
    if (kind_at == std::string::npos) continue;
    std::string other;
    std::string root;
    std::string folder;
    std::string kind;
    std::string options;
    std::istringstream(line) >> other >> other >> other >> root >> folder;
    std::istringstream(line.substr(kind_at)) >> other >> kind >> other >> options;
    if (kind == "cgroup" && !lists(options, controller)) continue;
    // A container may mount its own group, and not the root of them all.
    const std::filesystem::path group = group_of(kind == "cgroup" ? controller : "", process);
    folders.emplace_back(folder);
    for (const std::filesystem::path& name : group.lexically_relative(root)) {
      if (name == "." || name == "..") break;
      folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

int64_t number_in(const std::filesystem::path& file) {
  int64_t number = 0;
  std::ifstream(file) >> number;
  return number;
}

}  // namespace fuselet
