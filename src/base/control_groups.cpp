#include "base/control_groups.h"

#include <fstream>

namespace fuselet {

std::vector<std::filesystem::path> control_groups() {
  std::vector<std::filesystem::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      folders.push_back("/sys/fs/cgroup" / group);
      if (!group.has_relative_path()) break;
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
