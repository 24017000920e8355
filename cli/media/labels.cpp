#include "media/labels.h"

#include <fmt/format.h>
#include <fuselet/error.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string_view>

#include "files.h"
#include "media/label_lines.h"

#ifdef FUSELET_READS_YAML
#include <yaml-cpp/yaml.h>
#include <sstream>
#endif

namespace fuselet::cli {
namespace {

/// A plain vocabulary may start with "[PAD]", so an opening bracket alone does not mean JSON.
bool looks_like_json(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos || (text[first] != '[' && text[first] != '{')) return false;
  const std::size_t second = text.find_first_not_of(" \t\r\n", first + 1);
  return second != std::string_view::npos &&
         std::string_view("\"'[{0123456789").find(text[second]) != std::string_view::npos;
}

Labels labels_from_json(std::string_view text) {
  // `nlohmann::ordered_json` would take quadratic time over a long list.
  const auto root = nlohmann::json::parse(text, nullptr, false);
  if (root.is_discarded()) throw Error("it starts as JSON does, but is not valid JSON");
  const nlohmann::json& list = root.contains("id2label") ? root["id2label"] : root;
  Labels labels;
  for (const auto& item : list.items()) {
    const auto number = class_number(item.key());
    if (!number || !item.value().is_string()) {
      throw Error(
          "JSON labels must be a list of names, or an object from numbers to names, which may be "
          "under \"id2label\"");
    }
    labels[*number] = item.value().get<std::string>();
  }
  return labels;
}

/// Either a line starts with the key "names", or most lines are items of a list.
bool looks_like_yaml(std::string text) {
  std::ranges::replace(text, '\r', '\n');
  std::istringstream lines(text);
  int balance = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("names:")) return true;
    if (!line.empty() && line != "---") balance += line.starts_with("- ") ? 1 : -1;
  }
  return balance > 0;
}

#ifdef FUSELET_READS_YAML

Labels labels_from_yaml(std::string text) try {
  // yaml-cpp knows no line that ends in a carriage return alone.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  const YAML::Node root = YAML::Load(text);
  const YAML::Node names = root.IsMap() ? root["names"] : root;
  if (!names.IsMap() && !names.IsSequence())
    throw Error("the YAML has no list or map under \"names\"");
  Labels labels;
  for (const auto& item : names) {
    const auto number = names.IsMap() ? class_number(item.first.Scalar()) : labels.size();
    if (!number ||
        !labels.emplace(*number, (names.IsMap() ? item.second : item).as<std::string>()).second)
      throw Error("each key under \"names\" must be a class's number, and be there once");
  }
  return labels;
} catch (const YAML::Exception& error) {
  throw Error(fmt::format("it starts as YAML does, but: {}", error.what()));
}

#else

Labels labels_from_yaml(const std::string& /*text*/) { refuse_without("yaml-cpp"); }

#endif

Labels labels_from_text(std::string_view text) {
  if (looks_like_json(text)) return labels_from_json(text);
  return looks_like_yaml(std::string(text)) ? labels_from_yaml(std::string(text))
                                            : labels_from_lines(text);
}

}  // namespace

Labels read_labels(const std::filesystem::path& path) try {
  const std::string file = read_file(path);
  std::string_view text = file;
  if (text.find('\0') != std::string_view::npos)
    throw Error("it is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  Labels labels = labels_from_text(text);
  if (labels.empty()) throw Error("it has no labels");
  return labels;
} catch (const Error& error) {
  throw Error(fmt::format("{}: {}", path.string(), error.what()));
}

std::vector<std::string> fit_labels(const Labels& labels, std::size_t classes) {
  if (labels.empty()) return {};
  const std::size_t count = labels.rbegin()->first + 1;
  const bool counts_from_one = labels.begin()->first == 1 && labels.size() == classes;
  // ImageNet has 1,000 classes, and about half of its models and lists put a background first.
  const bool drops_first = count == classes + 1 && (counts_from_one || classes == 1000);
  const bool adds_background = count == 1000 && classes == 1001;
  if (count != classes && !drops_first && !adds_background) return {};
  std::vector<std::string> names;
  if (adds_background) names.emplace_back("background");
  for (std::size_t number = drops_first ? 1 : 0; number < count; ++number) {
    const auto found = labels.find(number);
    names.push_back(found != labels.end() ? found->second : fmt::format("class {}", names.size()));
  }
  return names;
}

}  // namespace fuselet::cli
