#include "backends/weight_cache.h"

namespace fuselet {

SharedBytes WeightCache::get_packed(const Digest& key, int64_t bytes, FunctionRef<Buffer()> pack) {
  return get(key, [&] {
    if (!store || bytes < WeightStore::least_bytes) return pack().share();
    if (SharedBytes found = store->find(key.value())) return found;
    Buffer packed = pack();
    store->put(key.value(), packed);
    return std::move(packed).share();
  });
}

WeightCache::Bytes WeightCache::find(const Digest& key, FunctionRef<Bytes()> make) {
  std::shared_ptr<Entry> entry;
  {
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= sweep_at_) {
      std::erase_if(entries_, [](const auto& each) {
        return each.second.use_count() == 1 && each.second->is_unused();
      });
      sweep_at_ = 2 * entries_.size() + 256;
    }
    std::shared_ptr<Entry>& held = entries_[key.value()];
    if (!held) held = std::make_shared<Entry>();
    entry = held;
  }
  const std::lock_guard lock(entry->mutex);
  Bytes bytes = entry->bytes.lock();
  if (!bytes) entry->bytes = bytes = make();
  return bytes;
}

}  // namespace fuselet
