#include "backends/weight_store.h"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <fstream>
#include <utility>

#include "base/digest.h"
#include "base/text.h"

namespace fuselet {
namespace {

/// Raise it when a packed layout changes between two releases.
constexpr uint64_t format = 1;

/// An entry is this, and then the weights.
struct alignas(buffer_alignment) EntryHeader {
  uint64_t model = 0;
  uint64_t key = 0;
  uint64_t content = 0;
  std::array<uint64_t, 5> unused{};

  bool operator==(const EntryHeader&) const = default;
};

/// As a `Digest`, but with several sums side by side, which keeps up with the memory.
uint64_t content_hash(std::span<const std::byte> bytes) {
  std::array<uint64_t, 4> sums{1, 2, 3, 4};
  for (; bytes.size() >= sizeof sums; bytes = bytes.subspan(sizeof sums)) {
#pragma GCC unroll 4
    for (size_t i = 0; i < sums.size(); ++i) {
      uint64_t word = 0;
      std::memcpy(&word, &bytes[i * sizeof word], sizeof word);
      // A change to a word's top bit passes through a product unchanged, so the word is folded too.
      sums[i] = std::rotl((sums[i] ^ word) * 0x9e3779b97f4a7c15U, 31) +
                (word >> 29) * 0xbf58476d1ce4e5b9U;
    }
  }
  return Digest().add(std::as_bytes(std::span(sums))).add(bytes).value();
}

}  // namespace

WeightStore::WeightStore(const std::filesystem::path& folder, const std::vector<FilePtr>& files,
                         std::string_view version) {
  Digest model = Digest().add(format).add(version).add(sizeof(void*));
  for (const FilePtr& file : files) {
    require(file->attachments().empty(), "a cache needs a model whose weights lie in files");
    constexpr size_t part_bytes = 16 << 20;
    for (size_t at = 0; at < file->bytes().size(); at += part_bytes) {
      const std::span part =
          file->bytes().subspan(at, std::min(part_bytes, file->bytes().size() - at));
      model.add(content_hash(part));
      file->release(part);
    }
    model.add(file->bytes().size());
  }
  model_ = model.value();
  std::error_code unknown;
  folder_ = absolute(folder, unknown) / text("weights-{:016x}", model_);
}

std::filesystem::path WeightStore::path_of(uint64_t key) const {
  return folder_ / text("{:016x}", key);
}

SharedBytes WeightStore::find(uint64_t key) const {
  struct Entry {
    explicit Entry(const std::filesystem::path& path) : file(path, true) {}

    MappedFile file;
    Reservation reservation{std::ssize(file.bytes())};
  };
  if (std::error_code unknown; !is_regular_file(path_of(key), unknown)) return nullptr;
  try {
    const auto entry = std::make_shared<const Entry>(path_of(key));
    if (entry->file.bytes().size() < sizeof(EntryHeader)) return nullptr;
    const std::span content = entry->file.bytes().subspan(sizeof(EntryHeader));
    const auto& header = *reinterpret_cast<const EntryHeader*>(entry->file.bytes().data());
    return header == EntryHeader{model_, key, content_hash(content)}
               ? SharedBytes(entry, content.data())
               : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

void WeightStore::put(uint64_t key, const Buffer& bytes) const {
  std::error_code error;
  create_directories(folder_, error);
  // Writing past the process's limit raises a signal, and the last of the disk is not ours to take.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 ||
      std::cmp_greater(bytes.size() + sizeof(EntryHeader), limit.rlim_cur) ||
      std::cmp_greater(bytes.size(), space(folder_, error).available / 2))
    return;
  std::string temporary = path_of(key).string() + ".XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return;
  close(descriptor);
  const EntryHeader header{model_, key,
                           content_hash({bytes.data(), static_cast<size_t>(bytes.size())})};
  std::ofstream file(temporary, std::ios::binary);
  file.write(reinterpret_cast<const char*>(&header), sizeof header)
      .write(bytes.as<char>(), bytes.size());
  file.close();
  if (file) std::filesystem::rename(temporary, path_of(key), error);
  if (!file || error) std::filesystem::remove(temporary, error);
}

}  // namespace fuselet
