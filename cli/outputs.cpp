#include "outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <string>
#include <vector>

#include "npy.h"
#include "report.h"

namespace fuselet::cli {
namespace {

/// `name` in POSIX's portable characters, so that it is neither a path, hidden, nor a flag.
std::string portable(const std::string& name) {
  std::string stem = name.empty() ? "output" : name.substr(0, 200);
  std::ranges::replace_if(
      stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  if (stem[0] == '.' || stem[0] == '-') stem[0] = '_';
  return stem;
}

/// Distinct stems, even on a file system that ignores letter case.
std::vector<std::string> file_stems(std::span<const TensorView> outputs) {
  std::map<std::string, int> uses;
  const auto use = [&](std::string stem) {
    std::ranges::transform(stem, stem.begin(), [](unsigned char c) { return std::tolower(c); });
    return ++uses[stem];
  };
  std::vector<std::string> stems(outputs.size());
  // Names that need no change choose first, so that none of them loses its file to another.
  for (const bool unchanged : {true, false}) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      std::string stem = portable(outputs[i].name);
      if (!stems[i].empty() || (unchanged && stem != outputs[i].name)) continue;
      int count = use(stem);
      if (unchanged && count > 1) continue;
      for (; count > 1; count = use(stem)) stem += fmt::format("_{}", count);
      stems[i] = stem;
    }
  }
  return stems;
}

}  // namespace

void save_outputs(const std::filesystem::path& folder, std::span<const TensorView> outputs) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw Error(fmt::format("cannot create the folder {}: {}", folder.string(), error.message()));
  }
  const auto stems = file_stems(outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto path = folder / (stems[i] + ".npy");
    write_npy(path, outputs[i]);
    note(fmt::format("wrote \"{}\" to {}", outputs[i].name, path.string()));
  }
}

}  // namespace fuselet::cli
