#include "labels.h"

#include <fmt/format.h>
#include <fuselet/error.h>

#include <algorithm>
#include <string_view>

#include "files.h"

namespace fuselet::cli {
namespace {

std::vector<std::string> split_lines(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error("it is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
    text.remove_prefix(line.size());
    text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  }
  return lines;
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  try {
    return split_lines(read_file(path));
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

std::vector<std::string> fit_labels(std::vector<std::string> labels, std::size_t classes) {
  // ImageNet has 1,000 classes, and about half of its models and lists put a background first.
  if (labels.size() == 1001 && classes == 1000) labels.erase(labels.begin());
  if (labels.size() == 1000 && classes == 1001) labels.insert(labels.begin(), "background");
  if (labels.size() != classes) labels.clear();
  return labels;
}

}  // namespace fuselet::cli
