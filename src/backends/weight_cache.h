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
  template <class Make>
  auto get(const Digest& key, const Make& make) {
    using Content = typename decltype(make())::element_type;
    return std::static_pointer_cast<const Content>(find(key, [&]() -> Entry { return make(); }));
  }

 private:
  using Entry = std::shared_ptr<const void>;
  Entry find(const Digest& key, FunctionRef<Entry()> make);

  std::unordered_map<uint64_t, std::weak_ptr<const void>> entries_;
  size_t sweep_at_ = 256;
};

}  // namespace fuselet
