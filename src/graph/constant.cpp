#include "graph/constant.h"

#include <algorithm>

#include "base/digest.h"

namespace fuselet {
namespace {

/// Below this size, releasing pages costs more than it gains.
constexpr size_t release_threshold = size_t{128} * 1024;

Buffer copy(std::span<const std::byte> bytes) {
  Buffer buffer(std::ssize(bytes));
  std::ranges::copy(bytes, buffer.data());
  return buffer;
}

}  // namespace

ConstantPtr Constant::in_file(FilePtr file, std::span<const std::byte> bytes, size_t alignment) {
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  const uint64_t identity = Digest().add("file").add(address).add(bytes.size()).value();
  return computed(identity, 0, [file = std::move(file), bytes, aligned = address % alignment == 0] {
    const SharedBytes mapped(bytes.data(), [file, bytes](const std::byte*) {
      if (bytes.size() >= release_threshold) file->release(bytes);
    });
    return aligned ? mapped : copy(bytes).share();
  });
}

ConstantPtr Constant::owning(Buffer bytes) {
  const uint64_t identity = Digest().add({bytes.data(), static_cast<size_t>(bytes.size())}).value();
  return computed(identity, 0, [held = std::move(bytes).share()] { return held; });
}

ConstantPtr Constant::copy_of(std::span<const std::byte> bytes) { return owning(copy(bytes)); }

ConstantPtr Constant::computed(uint64_t identity, int work, std::function<SharedBytes()> compute) {
  return std::make_shared<const Constant>(identity, work, std::move(compute));
}

SharedBytes Constant::read() const {
  const std::lock_guard lock(mutex_);
  SharedBytes bytes = shared_.lock();
  if (!bytes) shared_ = bytes = source_();
  return bytes;
}

}  // namespace fuselet
