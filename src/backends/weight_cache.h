// Packed weights, shared between the plans of one model.
#pragma once

#include <unordered_map>

#include "base/buffer.h"
#include "base/digest.h"
#include "base/function_ref.h"

namespace fuselet {

/// An entry lives as long as a step holds it. The caller does the locking.
class WeightCache {
 public:
  /// `key` digests the constants' identities and all that the packing depends on.
  SharedBytes get(const Digest& key, FunctionRef<SharedBytes()> make);

  /// The same for an entry of `bytes` aligned bytes, which `fill` writes.
  SharedBytes get(const Digest& key, int64_t bytes, FunctionRef<void(std::byte*)> fill);

 private:
  std::unordered_map<uint64_t, std::weak_ptr<const std::byte>> entries_;
  size_t sweep_at_ = 256;

  /// Page faults are most of the time that packing takes, so entries share blocks of huge pages.
  std::weak_ptr<Buffer> block_;
  int64_t used_ = 0;
  int64_t total_ = 0;
};

}  // namespace fuselet
