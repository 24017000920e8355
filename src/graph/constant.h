// The bytes of a constant: in the model's file, on the heap, or computed when they are read.
#pragma once

#include <functional>
#include <mutex>

#include "base/mapped_file.h"

namespace fuselet {

class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;

class Constant {
 public:
  /// `bytes` lie within `file`, and are copied only to be read at less than `alignment`.
  static ConstantPtr in_file(FilePtr file, std::span<const std::byte> bytes, size_t alignment);

  static ConstantPtr owning(Buffer bytes);
  static ConstantPtr copy_of(std::span<const std::byte> bytes);

  /// Holds no memory between reads, so that weights exist only packed. `identity` digests the
  /// sources and the transform; `work` counts the transforms behind one read.
  static ConstantPtr computed(uint64_t identity, int work, std::function<SharedBytes()> compute);

  Constant(uint64_t identity, int work, std::function<SharedBytes()> source)
      : identity_(identity), work_(work), source_(std::move(source)) {}

  /// Equal identities mean equal bytes, within one model.
  [[nodiscard]] uint64_t identity() const { return identity_; }
  [[nodiscard]] int work() const { return work_; }

  /// Readers at the same time share one copy.
  [[nodiscard]] SharedBytes read() const;

 private:
  uint64_t identity_;
  int work_;
  std::function<SharedBytes()> source_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const std::byte> shared_;
};

}  // namespace fuselet
