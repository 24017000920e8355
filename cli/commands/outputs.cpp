#include "commands/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <string>
#include <vector>

#include "media/npy.h"

namespace fuselet::cli {
namespace {

/// Rewrites `name` in POSIX's portable characters, so that it is neither a path, hidden, nor a
/// flag.
std::string portable(const std::string& name) {
  std::string stem = name.empty() ? "output" : name.substr(0, 200);
  std::ranges::replace_if(
      stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  if (stem[0] == '.' || stem[0] == '-') stem[0] = '_';
  return stem;
}

}  // namespace

std::vector<std::string> file_stems(const std::vector<std::string>& names) {
  std::map<std::string, int> uses;
  const auto use = [&](std::string stem) {
    std::ranges::transform(stem, stem.begin(), [](unsigned char c) { return std::tolower(c); });
    return ++uses[stem];
  };
  std::vector<std::string> stems(names.size());
  // Names that need no change choose first, so that none of them loses its file to another.
  for (const bool unchanged : {true, false}) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      std::string stem = portable(names[i]);
      if (!stems[i].empty() || (unchanged && stem != names[i])) continue;
      int count = use(stem);
      if (unchanged && count > 1) continue;
      for (; count > 1; count = use(stem)) stem += fmt::format("_{}", count);
      stems[i] = stem;
    }
  }
  return stems;
}

std::vector<std::string> output_paths(const std::filesystem::path& folder,
                                      const std::vector<std::string>& names) {
  std::vector<std::string> paths = file_stems(names);
  for (std::string& path : paths) path = folder / path.append(".npy");
  return paths;
}

std::vector<std::string> save_outputs(const std::filesystem::path& folder,
                                      std::span<const TensorView> outputs) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw Error(fmt::format("cannot create the folder {}: {}", folder.string(), error.message()));
  }
  std::vector<std::string> names;
  for (const TensorView& output : outputs) names.push_back(output.name);
  std::vector<std::string> paths = output_paths(folder, names);
  for (std::size_t i = 0; i < paths.size(); ++i) write_npy(paths[i], outputs[i]);
  return paths;
}

}  // namespace fuselet::cli
