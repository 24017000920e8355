#include "backends/opencl/device/disk_cache.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "base/digest.h"
#include "base/text.h"

namespace fuselet::opencl {
namespace {

constexpr std::string_view extension = ".entry";

/// An entry is this line, the key and the content.
std::string first_line(std::string_view key, std::string_view content) {
  return text("fuselet cache 1 {:016x} {:016x}\n", key.size(), Digest().add(content).value());
}

}  // namespace

std::filesystem::path DiskCache::usual_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::filesystem::path(value != nullptr ? value : "");
  };
  if (auto own = variable("FUSELET_CACHE_DIR"); !own.empty()) return own;
  if (const auto caches = variable("XDG_CACHE_HOME"); caches.is_absolute())
    return caches / "fuselet";
  const auto home = variable("HOME");
  return home.empty() ? home : home / ".cache/fuselet";
}

std::filesystem::path DiskCache::file_of(std::string_view key) const {
  return folder_ / text("{:016x}{}", Digest().add(key).value(), extension);
}

std::optional<std::string> DiskCache::get(std::string_view key) const {
  std::error_code error;
  const std::filesystem::path path = file_of(key);
  if (folder_.empty() || !is_regular_file(path, error)) return {};
  const std::string entry =
      (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
  const size_t start = first_line(key, {}).size();
  if (entry.size() < start + key.size() || entry.compare(start, key.size(), key) != 0) return {};
  std::string content = entry.substr(start + key.size());
  if (!entry.starts_with(first_line(key, content))) return {};
  return content;
}

bool DiskCache::put(std::string_view key, std::string_view content) const {
  if (folder_.empty()) return false;
  std::error_code error;
  create_directories(folder_, error);
  std::string temporary = file_of(key).string() + ".XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return false;
  close(descriptor);
  std::ofstream file(temporary, std::ios::binary);
  file << first_line(key, content) << key << content;
  file.close();
  if (file) std::filesystem::rename(temporary, file_of(key), error);
  if (file && !error) return true;
  std::filesystem::remove(temporary, error);
  return false;
}

void DiskCache::trim(std::uintmax_t most_bytes) const try {
  // Tuning choices are small, and slower to make again than programs.
  constexpr std::uintmax_t small = 1024;
  std::multimap<std::filesystem::file_time_type, std::filesystem::directory_entry, std::greater<>>
      newest;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    if (entry.path().extension() == extension && entry.file_size() > small)
      newest.emplace(entry.last_write_time(), entry);
  }
  std::uintmax_t bytes = 0;
  for (const auto& [time, entry] : newest) {
    if ((bytes += entry.file_size()) > most_bytes) remove(entry.path());
  }
} catch (const std::filesystem::filesystem_error&) {
  return;  // Another process is at it, or the folder is not ours to change.
}

}  // namespace fuselet::opencl
