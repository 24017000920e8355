#include "base/mapped_file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <system_error>
#include <utility>

#include "base/text.h"

namespace fuselet {
namespace {

[[noreturn]] void fail_with_errno(std::string_view action) {
  fail("cannot {} the file: {}", action, std::generic_category().message(errno));
}

/// A smaller file is simply held in memory.
constexpr int64_t least_bytes_on_disk = 4 << 20;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  operator int() const { return number_; }  // NOLINT(google-explicit-constructor)

 private:
  int number_;
};

/// Calls `move(offset, count)`, which returns how many bytes it moved, until all have been.
template <class Move>
bool move_all(int64_t size, const Move& move) {
  for (int64_t done = 0; done < size;) {
    const ssize_t moved = move(done, static_cast<size_t>(size - done));
    if (moved == 0 || (moved < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(moved, 0);
  }
  return true;
}

/// Maps a nameless copy of the file in `folder`. Returns `MAP_FAILED` if that cannot take it.
void* map_copy(int source, int64_t size, const std::filesystem::path& folder) {
  const Descriptor copy(open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  if (copy < 0) return MAP_FAILED;
  // Btrfs and XFS can share the blocks, and copy only those that are overwritten later.
  if (ioctl(copy, FICLONE, source) != 0) {
    // The model must not take the last of the disk, and writing past the limit raises a signal.
    struct statvfs disk{};
    rlimit limit{};
    const bool fits = fstatvfs(copy, &disk) == 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
                      std::cmp_less(size, uint64_t{disk.f_bavail} * disk.f_frsize / 2) &&
                      std::cmp_less(size, limit.rlim_cur);
    const auto send = [&](off_t from, size_t count) {
      return sendfile(copy, source, &from, count);
    };
    if (!fits || !move_all(size, send)) return MAP_FAILED;
  }
  return mmap(nullptr, size, PROT_READ, MAP_PRIVATE, copy, 0);
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path, bool in_place) : is_in_place_(in_place) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file < 0) fail_with_errno("open");
  struct stat status{};
  if (fstat(file, &status) != 0) fail_with_errno("read");
  require(!S_ISDIR(status.st_mode), "it is a directory, not a file");
  require(S_ISREG(status.st_mode), "it is not a regular file");
  require(status.st_size <= std::numeric_limits<ptrdiff_t>::max(),
          "the file does not fit the address space");
  const int64_t size = status.st_size;
  if (size == 0) return;

  void* mapped = MAP_FAILED;
  if (in_place) {
    mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (mapped == MAP_FAILED) fail_with_errno("map");
  } else if (size >= least_bytes_on_disk) {
    // The model's own folder is as well protected as the model. /tmp is often memory.
    const char* chosen = std::getenv("TMPDIR");
    mapped = map_copy(file, size, path.parent_path() / ".");
    if (mapped == MAP_FAILED)
      mapped = map_copy(file, size, chosen != nullptr ? chosen : "/var/tmp");
  }
  bool is_whole = true;
  if (mapped == MAP_FAILED) {
    copy_ = Buffer(size);
    copy_.populate();
    errno = 0;
    is_whole = move_all(size, [&](off_t from, size_t count) {
      return pread(file, copy_.data() + from, count, from);
    });
    if (!is_whole && errno != 0) fail_with_errno("read");
  }
  bytes_ = {copy_.data() != nullptr ? copy_.data() : static_cast<const std::byte*>(mapped),
            static_cast<size_t>(size)};
  struct stat after{};
  if (is_whole && fstat(file, &after) == 0 && after.st_size == size &&
      after.st_mtim.tv_sec == status.st_mtim.tv_sec &&
      after.st_mtim.tv_nsec == status.st_mtim.tv_nsec) {
    return;
  }
  if (mapped != MAP_FAILED) munmap(mapped, size);
  fail("the file changed while it was being read");
}

MappedFile::MappedFile(std::span<const std::byte> bytes) : copy_(std::ssize(bytes)) {
  std::copy_n(bytes.data(), bytes.size(), copy_.data());
  bytes_ = {copy_.data(), bytes.size()};
}

MappedFile::~MappedFile() {
  if (copy_.data() == nullptr && !bytes_.empty()) {
    munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  }
}

void MappedFile::release(std::span<const std::byte> part) const {
  if (copy_.data() != nullptr) return;
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t offset = part.data() - bytes_.data();
  const int64_t first = round_up(offset, page);
  const int64_t last = (offset + std::ssize(part)) / page * page;
  if (first < last)
    madvise(const_cast<std::byte*>(bytes_.data()) + first, last - first, MADV_DONTNEED);
}

}  // namespace fuselet
