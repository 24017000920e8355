// Results that are slow to make, kept in files. Every failure is only a miss.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace fuselet::opencl {

class DiskCache {
 public:
  /// An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// `FUSELET_CACHE_DIR`, or else `fuselet` in `XDG_CACHE_HOME` or `~/.cache`.
  static std::filesystem::path usual_folder();

  [[nodiscard]] std::optional<std::string> get(std::string_view key) const;
  /// Readers in other processes see the old entry or the new one. Returns whether it was written.
  bool put(std::string_view key, std::string_view content) const;

  /// Removes the oldest large entries until those are within `most_bytes`.
  void trim(std::uintmax_t most_bytes) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  [[nodiscard]] std::filesystem::path file_of(std::string_view key) const;

  std::filesystem::path folder_;
};

}  // namespace fuselet::opencl
