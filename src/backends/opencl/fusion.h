// Decides which of a stage's values lie in memory, and which kernel writes each. All others are
// computed where they are read.
#pragma once

#include "backends/backend.h"
#include "backends/opencl/target.h"

namespace fuselet::opencl {

/// One kernel.
struct Group {
  /// Its result sets the kernel's loops. The others that are written follow from it, element by
  /// element.
  const Node* anchor = nullptr;
  /// A layer or RMS norm of one row, which the anchor computes for itself before it multiplies.
  const Node* normalization = nullptr;
  Values stored{};
  /// The inputs that this kernel copies of a concatenation with too many for one. Both 0 for all.
  size_t first_part = 0;
  size_t last_part = 0;
  /// Which of the anchor's kernels it is, where that has several.
  int phase = 0;
  /// Whether it is an `AppendTokens` that writes into the cache itself.
  bool updates_in_place = false;
};

/// Whether the node's kernel stores its results itself, so that no other node can join it.
bool stands_alone(const Node& node);

enum class Storage : uint8_t { none, whole, halves };

class Fusion {
 public:
  Fusion(const Target& target, std::span<const Stage> stages);

  /// By stage, in the order of running.
  [[nodiscard]] const std::vector<std::vector<Group>>& groups() const { return groups_; }
  /// For a value that is no `Reshape`'s result.
  [[nodiscard]] Storage storage(Value value) const {
    return value.constant() ? Storage::whole : storage_[value.index()];
  }
  [[nodiscard]] Extent bytes(Value value) const {
    return value.type().bytes() / (storage(value) == Storage::halves ? 2 : 1);
  }
  /// That reading one element takes, at least 1.
  [[nodiscard]] int64_t loads(Value value) const;

 private:
  std::vector<std::vector<Group>> groups_;
  std::vector<Storage> storage_;
};

}  // namespace fuselet::opencl
