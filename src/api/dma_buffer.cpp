#include <fcntl.h>
#include <fuselet/frames.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/text.h"

namespace fuselet {
namespace {

/// Waits for the devices that write the buffer, and keeps the caches coherent. Other descriptors,
/// such as a memfd, have no such call and need none.
bool synchronize(int descriptor, uint64_t when) {
  dma_buf_sync sync{when | DMA_BUF_SYNC_READ};
  while (ioctl(descriptor, DMA_BUF_IOCTL_SYNC, &sync) != 0) {
    if (errno != EINTR && errno != EAGAIN) return errno == ENOTTY || errno == ENOSYS;
  }
  return true;
}

}  // namespace

DmaBuffer::DmaBuffer(int descriptor) {
  struct stat status{};
  // A dma-buf tells its size by seeking, which would disturb an ordinary file's position.
  const bool is_file = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const off_t size = is_file ? status.st_size : lseek(descriptor, 0, SEEK_END);
  require(size != 0, "the buffer of descriptor {} is empty", descriptor);
  void* const mapping =
      size < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (mapping != MAP_FAILED) descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (descriptor_ < 0) {
    const std::string cause = std::generic_category().message(errno);
    if (mapping != MAP_FAILED) munmap(mapping, size);
    fail("cannot map the buffer of descriptor {}: {}", descriptor, cause);
  }
  data_ = static_cast<const std::byte*>(mapping);
  size_ = size;
}

DmaBuffer::~DmaBuffer() {
  munmap(const_cast<std::byte*>(data_), size_);
  close(descriptor_);
}

void DmaBuffer::begin_reading() const {
  if (!synchronize(descriptor_, DMA_BUF_SYNC_START))
    fail("cannot synchronise a frame's buffer: {}", std::generic_category().message(errno));
}

void DmaBuffer::end_reading() const noexcept { synchronize(descriptor_, DMA_BUF_SYNC_END); }

}  // namespace fuselet
