#include "backends/weight_cache.h"

namespace fuselet {

SharedBytes WeightCache::get(const Digest& key, FunctionRef<SharedBytes()> make) {
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * entries_.size() + 256;
  }
  SharedBytes bytes = entries_[key.value()].lock();
  if (!bytes) entries_[key.value()] = bytes = make();
  return bytes;
}

SharedBytes WeightCache::get(const Digest& key, int64_t bytes, FunctionRef<void(std::byte*)> fill) {
  return get(key, [&] {
    std::shared_ptr<Buffer> block = block_.lock();
    total_ += bytes;
    if (!block || used_ + bytes > block->size()) {
      // A small model is not worth a huge page. What a block has to spare is never touched.
      block_ = block = std::make_shared<Buffer>(
          total_ < huge_page_bytes * 3 / 4 ? bytes : bytes + 16 * huge_page_bytes);
      used_ = 0;
    }
    std::byte* data = block->data() + used_;
    used_ += round_up(bytes, buffer_alignment);
    fill(data);
    return SharedBytes(block, data);
  });
}

}  // namespace fuselet
