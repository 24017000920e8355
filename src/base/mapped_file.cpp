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

#include "base/digest.h"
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

/// The model must not take the last of the disk, and writing past the limit raises a signal.
bool has_room(int file, int64_t size) {
  struct statvfs disk{};
  rlimit limit{};
  return fstatvfs(file, &disk) == 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
         std::cmp_less(size, uint64_t{disk.f_bavail} * disk.f_frsize / 2) &&
         std::cmp_less(size, limit.rlim_cur);
}

/// Maps a nameless file in `folder`, which `fill` writes. Returns `MAP_FAILED` if any of that
/// fails.
template <class Fill>
void* map_new_file(const std::filesystem::path& folder, int64_t size, const Fill& fill) {
  const Descriptor file(open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  if (file < 0 || !fill(file)) return MAP_FAILED;
  return mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
}

void* map_copy(int source, int64_t size, const std::filesystem::path& folder) {
  return map_new_file(folder, size, [&](int copy) {
    const auto send = [&](off_t from, size_t count) {
      return sendfile(copy, source, &from, count);
    };
    // Btrfs and XFS can share the blocks, and copy only those that are overwritten later.
    return ioctl(copy, FICLONE, source) == 0 || (has_room(copy, size) && move_all(size, send));
  });
}

/// /tmp is often memory.
std::filesystem::path temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr ? chosen : "/var/tmp";
}

/// Calls `visit` with each attachment and its offset in a copy of them all, until that returns
/// false.
template <class Visit>
bool lay_out(MappedFile::Attachments& attachments, const Visit& visit) {
  constexpr int64_t alignment = 64;
  int64_t end = 0;
  for (auto& [name, part] : attachments) {
    const int64_t offset = round_up(end, alignment);
    end = offset + std::ssize(part);
    if (!visit(part, offset)) return false;
  }
  return true;
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path, bool in_place, std::string_view role)
    : is_in_place_(in_place), role_(role.empty() ? 0 : Digest().add(role).value()) {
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
    // The model's own folder is as well protected as the model.
    mapped = map_copy(file, size, path.parent_path() / ".");
    if (mapped == MAP_FAILED) mapped = map_copy(file, size, temporary_folder());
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
    if (mapped != MAP_FAILED) mapping_ = bytes_;
    return;
  }
  if (mapped != MAP_FAILED) munmap(mapped, size);
  fail("the file changed while it was being read");
}

MappedFile::MappedFile(std::span<const std::byte> bytes, Attachments attachments, bool borrowed)
    : copy_(std::ssize(bytes)), attachments_(std::move(attachments)) {
  using Part = std::span<const std::byte>;
  std::ranges::copy(bytes, copy_.data());
  bytes_ = {copy_.data(), bytes.size()};
  if (borrowed || attachments_.empty()) return;

  int64_t size = 0;
  lay_out(attachments_, [&](Part part, int64_t offset) {
    size = offset + std::ssize(part);
    return true;
  });
  const auto fill = [&](int file) {
    return has_room(file, size) && lay_out(attachments_, [&](Part part, int64_t offset) {
             return move_all(std::ssize(part), [&](off_t from, size_t count) {
               return pwrite(file, part.data() + from, count, offset + from);
             });
           });
  };
  void* mapped =
      size >= least_bytes_on_disk ? map_new_file(temporary_folder(), size, fill) : MAP_FAILED;
  if (mapped != MAP_FAILED) {
    mapping_ = {static_cast<const std::byte*>(mapped), static_cast<size_t>(size)};
  } else {
    attachments_copy_ = Buffer(size);
  }
  lay_out(attachments_, [&](Part& part, int64_t offset) {
    if (mapping_.empty()) std::ranges::copy(part, attachments_copy_.data() + offset);
    part = {(mapping_.empty() ? attachments_copy_.data() : mapping_.data()) + offset, part.size()};
    return true;
  });
}

MappedFile::~MappedFile() {
  if (!mapping_.empty()) munmap(const_cast<std::byte*>(mapping_.data()), mapping_.size());
}

uint64_t MappedFile::identity_of(const void* place) const {
  return Digest()
      .add(role_)
      .add(reinterpret_cast<uintptr_t>(place) - reinterpret_cast<uintptr_t>(bytes_.data()))
      .value();
}

void MappedFile::release(std::span<const std::byte> part) const {
  if (std::less()(part.data(), mapping_.data()) ||
      !std::less()(part.data(), mapping_.data() + mapping_.size()))
    return;
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t offset = part.data() - mapping_.data();
  const int64_t first = round_up(offset, page);
  const int64_t last = (offset + std::ssize(part)) / page * page;
  if (first < last)
    madvise(const_cast<std::byte*>(mapping_.data()) + first, last - first, MADV_DONTNEED);
}

}  // namespace fuselet
