#include "graph/constant.h"

#include <algorithm>

#include "base/digest.h"
#include "base/forks.h"

namespace fuselet {
namespace {

/// Below this size, releasing pages costs more than it gains.
constexpr size_t release_threshold = size_t{128} * 1024;

Buffer copy(std::span<const std::byte> bytes) {
  Buffer buffer(std::ssize(bytes));
  std::copy_n(bytes.data(), bytes.size(), buffer.data());
  return buffer;
}

}  // namespace

ConstantPtr Constant::in_file(FilePtr file, std::span<const std::byte> bytes, size_t alignment) {
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  const uint64_t identity =
      Digest().add("file").add(file->identity_of(bytes.data())).add(bytes.size()).value();
  auto constant = std::make_shared<Constant>(identity, 0, [file = std::move(file), bytes] {
    return SharedBytes(bytes.data(), [file, bytes](const std::byte*) {
      if (bytes.size() >= release_threshold) file->release(bytes);
    });
  });
  if (address % alignment != 0) constant->misaligned_bytes_ = bytes.size();
  return constant;
}

ConstantPtr Constant::owning(Buffer bytes) {
  const uint64_t identity = Digest().add({bytes.data(), static_cast<size_t>(bytes.size())}).value();
  return computed(identity, 0, [held = std::move(bytes).share()] { return held; });
}

ConstantPtr Constant::copy_of(std::span<const std::byte> bytes) { return owning(copy(bytes)); }

ConstantPtr Constant::computed(uint64_t identity, int work, std::function<SharedBytes()> compute,
                               std::shared_ptr<const Evaluation> evaluation) {
  auto constant = std::make_shared<Constant>(identity, work, std::move(compute));
  constant->evaluation_ = std::move(evaluation);
  return constant;
}

SharedBytes Constant::read() const {
  const auto no_fork = delay_forks();
  const std::lock_guard lock(mutex_);
  SharedBytes bytes = shared_.lock();
  if (bytes) return bytes;
  bytes = source_();
  if (misaligned_bytes_ > 0) bytes = copy({bytes.get(), misaligned_bytes_}).share();
  shared_ = bytes;
  return bytes;
}

}  // namespace fuselet
