// The files in which a model's tensors lie: its own, and those beside it that it names.
#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "base/mapped_file.h"

namespace fuselet::onnx {

class Storage {
 public:
  /// `path` is the model's, and is empty if that came from memory.
  Storage(FilePtr model, const std::filesystem::path& path);

  [[nodiscard]] const FilePtr& model() const { return model_; }

  /// Maps each file once. With all links followed, it must lie within the folder that the model's
  /// path names, or beside the model's real file. Throws otherwise.
  [[nodiscard]] FilePtr external(std::string_view location) const;

  /// The model's file, and the external ones mapped so far.
  [[nodiscard]] std::vector<FilePtr> files() const;

  /// The names by which the model has asked for external files so far.
  [[nodiscard]] std::vector<std::string> locations() const;

  /// Of the tensors that the importer adds. Messages point to them, as to those in the file.
  std::deque<std::string> names;

 private:
  FilePtr model_;
  std::filesystem::path folder_;
  /// Differs from `folder_` if the model's path is a link, as in Hugging Face's cache.
  std::filesystem::path real_folder_;
  // A node's attributes are read whenever it is planned, on any thread.
  mutable std::mutex mutex_;
  mutable std::map<std::string, FilePtr, std::less<>> external_;
};

}  // namespace fuselet::onnx
