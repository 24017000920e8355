// Packed weights in files, which later loads map and processes share. Every failure is only a miss.
#pragma once

#include <filesystem>
#include <vector>

#include "base/buffer.h"
#include "base/mapped_file.h"

namespace fuselet {

class WeightStore {
 public:
  /// Smaller weights are packed sooner than a file is mapped.
  static constexpr int64_t least_bytes = 64 << 10;

  /// For the model that these files hold. It reads them all, since their content is its key.
  WeightStore(const std::filesystem::path& folder, const std::vector<FilePtr>& files,
              std::string_view version);

  /// Null unless the entry is there, and whole.
  [[nodiscard]] SharedBytes find(uint64_t key) const;
  /// Other processes see all of the entry or none.
  void put(uint64_t key, const Buffer& bytes) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(uint64_t key) const;

  uint64_t model_ = 0;
  std::filesystem::path folder_;
};

}  // namespace fuselet
