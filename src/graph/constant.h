// The bytes of a constant: in the model's file, on the heap, or computed when they are read.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "base/mapped_file.h"

namespace fuselet {

class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;
struct Evaluation;

class Constant {
 public:
  /// `bytes` lie within `file`, and are copied only to be read at less than `alignment`.
  static ConstantPtr in_file(FilePtr file, std::span<const std::byte> bytes, size_t alignment);

  static ConstantPtr owning(Buffer bytes);
  static ConstantPtr copy_of(std::span<const std::byte> bytes);

  /// Holds no memory between reads, so that weights exist only packed. `identity` digests the
  /// sources and the transform; `work` counts the transforms behind one read.
  static ConstantPtr computed(uint64_t identity, int work, std::function<SharedBytes()> compute,
                              std::shared_ptr<const Evaluation> evaluation = {});

  Constant(uint64_t identity, int work, std::function<SharedBytes()> source)
      : identity_(identity), work_(work), source_(std::move(source)) {}

  /// Equal identities mean equal bytes, within one model.
  [[nodiscard]] uint64_t identity() const { return identity_; }
  [[nodiscard]] int work() const { return work_; }

  /// Readers at the same time share one copy.
  [[nodiscard]] SharedBytes read() const;
  /// For readers that take any alignment, and so never need a copy of a file's bytes.
  [[nodiscard]] SharedBytes read_unaligned() const { return source_(); }

  /// How it is computed from other constants, or null. A reader may do that better in passing.
  [[nodiscard]] const Evaluation* evaluation() const { return evaluation_.get(); }

  /// Where a backend notes the narrowest format that holds these floats exactly, since finding that
  /// takes a pass over them all. Negative until then.
  [[nodiscard]] std::atomic<int>& narrowest_format() const { return narrowest_format_; }

 private:
  uint64_t identity_;
  int work_;
  std::function<SharedBytes()> source_;
  std::shared_ptr<const Evaluation> evaluation_;
  /// The bytes to copy on a read, if the source is not aligned.
  size_t misaligned_bytes_ = 0;
  mutable std::atomic<int> narrowest_format_ = -1;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const std::byte> shared_;
};

}  // namespace fuselet
