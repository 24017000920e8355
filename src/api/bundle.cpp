#include "api/bundle.h"

#include <map>

#include "base/budget.h"
#include "import/common/archive.h"
#include "import/tflite/importer.h"

namespace fuselet {
namespace {

using BundledModels = std::map<std::string, std::span<const std::byte>>;

/// `visited` counts the entries of all archives, which may share their bytes.
void find_models(std::span<const std::byte> file, const std::string& prefix, int depth,
                 int64_t& visited, BundledModels& models) {
  require_nesting(depth);
  for (const auto& [name, bytes, is_compressed] : archive_entries(file)) {
    require_nodes(++visited);
    if (is_compressed) continue;
    if (looks_like_tflite(bytes)) {
      models.emplace(prefix + std::string(name), bytes);
    } else if (name.ends_with(".task")) {
      find_models(bytes, text("{}{}/", prefix, name), depth + 1, visited, models);
    }
  }
}

}  // namespace

std::optional<Module> import_bundle(std::span<const std::byte> file, std::string_view choice) {
  BundledModels models;
  int64_t visited = 0;
  find_models(file, {}, 0, visited, models);
  if (models.empty()) return {};
  std::vector<std::string> names;
  for (const auto& [name, bytes] : models) names.push_back(name);
  if (choice.empty() && models.size() > 1) {
    return Module{
        .functions = {{}},
        .entry_points = {{}},
        .info = {.format = "task", .bundled_models = names},
        .refusal =
            text("it is a bundle of the models {}. Choose one by adding to the path, as in \"/{}\"",
                 join(names), names[0])};
  }
  const auto chosen = choice.empty() ? models.begin() : models.find(std::string(choice));
  require(chosen != models.end(), "the bundle has no model \"{}\"; it has {}", choice, join(names));
  Module module = import_tflite(std::make_shared<const MappedFile>(chosen->second));
  module.info.bundled_models = std::move(names);
  return module;
}

}  // namespace fuselet
