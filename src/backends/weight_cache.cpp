#include "backends/weight_cache.h"

namespace fuselet {

WeightCache::Entry WeightCache::find(const Digest& key, FunctionRef<Entry()> make) {
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * entries_.size() + 256;
  }
  Entry bytes = entries_[key.value()].lock();
  if (!bytes) entries_[key.value()] = bytes = make();
  return bytes;
}

}  // namespace fuselet
