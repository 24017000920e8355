#include "import/onnx/storage.h"

#include <algorithm>

#include "base/text.h"

namespace fuselet::onnx {
namespace {

std::filesystem::path resolved(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path real = std::filesystem::weakly_canonical(path, error);
  require(!error, "{}", error.message());
  return real;
}

}  // namespace

Storage::Storage(FilePtr model, const std::filesystem::path& path) : model_(std::move(model)) {
  if (path.empty()) return;
  folder_ = resolved(path.has_parent_path() ? path.parent_path() : ".");
  real_folder_ = resolved(path).parent_path();
}

FilePtr Storage::external(std::string_view location) const {
  const std::lock_guard lock(mutex_);
  if (const auto found = external_.find(location); found != external_.end()) return found->second;
  try {
    require(!folder_.empty(), "a model that is loaded from memory has no folder to find it in");
    require(!location.empty() && location.find('\0') == std::string_view::npos,
            "that is no file name");
    const std::filesystem::path path = resolved(folder_ / location);
    require(std::ranges::mismatch(folder_, path).in1 == folder_.end() ||
                path.parent_path() == real_folder_,
            "it is, or links to, {}, which lies outside the model's folder", path.string());
    const auto file = std::make_shared<const MappedFile>(path, model_->is_in_place(), location);
    return external_.emplace(location, file).first->second;
  } catch (const Error& error) {
    fail("the external file \"{}\": {}", location, error.what());
  }
}

std::vector<FilePtr> Storage::files() const {
  const std::lock_guard lock(mutex_);
  std::vector<FilePtr> all{model_};
  for (const auto& [location, file] : external_) all.push_back(file);
  return all;
}

std::vector<std::string> Storage::locations() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> all;
  all.reserve(external_.size());
  for (const auto& [location, file] : external_) all.push_back(location);
  return all;
}

}  // namespace fuselet::onnx
