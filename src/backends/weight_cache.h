// Packed weights, shared between the plans of one model.
#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "backends/weight_store.h"
#include "base/buffer.h"
#include "base/digest.h"
#include "base/function_ref.h"

namespace fuselet {

/// An entry lives as long as a step holds it. Threads may plan at once, and one waits
/// only for the very weights that another is packing.
class WeightCache {
 public:
  /// `key` digests the constants' identities and all that the packing depends on.
  template <class Make>
  auto get(const Digest& key, const Make& make) {
    using Content = typename decltype(make())::element_type;
    return std::static_pointer_cast<const Content>(find(key, [&]() -> Bytes { return make(); }));
  }

  /// As `get`, for about so many `bytes` that depend on nothing but the key, and so may be stored.
  SharedBytes get_packed(const Digest& key, int64_t bytes, FunctionRef<Buffer()> pack);

  /// Set it before the first use.
  std::optional<WeightStore> store;

 private:
  using Bytes = std::shared_ptr<const void>;
  struct Entry {
    [[nodiscard]] bool is_unused() {
      const std::lock_guard lock(mutex);
      return bytes.expired();
    }

    std::mutex mutex;
    std::weak_ptr<const void> bytes;
  };

  Bytes find(const Digest& key, FunctionRef<Bytes()> make);

  std::mutex mutex_;
  std::unordered_map<uint64_t, std::shared_ptr<Entry>> entries_;
  size_t sweep_at_ = 256;
};

}  // namespace fuselet
