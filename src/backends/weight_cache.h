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

 private:
  std::unordered_map<uint64_t, std::weak_ptr<const std::byte>> entries_;
  size_t sweep_at_ = 256;
};

}  // namespace fuselet
