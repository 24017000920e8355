#include "backends/opencl/run/placement.h"

#include <cstring>
#include <map>
#include <numeric>
#include <set>

namespace fuselet::opencl {
namespace {

/// Offsets count 32-bit words in 32 bits.
constexpr int64_t largest_arena = int64_t{1} << 34;

class Placer {
 public:
  Placer(Executable& executable, const Fusion& fusion, const Target& target, WeightCache& weights)
      : blocks_(executable.blocks), fusion_(fusion), target_(target), weights_(weights) {}

  /// From now on, `value` lies where `other` does.
  void share(Value value, Value other, size_t launch) {
    known_[{value.index(), -1}] = block_of(other, launch);
  }

  Executable::Transfer transfer(Value value, size_t launch) {
    return {block_of(value, launch),
            std::max<int64_t>(16, 4 * static_cast<int64_t>(size_of(value.dtype())))};
  }

  Executable::Place place(const Kernel& kernel, const Argument& argument, size_t launch) {
    if (argument.kind == Argument::Kind::tensor)
      return {{}, block_of(argument.value, launch), argument.offset};
    if (argument.kind == Argument::Kind::fault)
      return {{}, Executable::fault_block, static_cast<int64_t>(launch * sizeof(Fault))};
    if (argument.kind == Argument::Kind::scratch)
      return {{},
              use({kernel.anchor->index, argument.scratch_number}, argument.scratch_bytes, launch)};
    if (!argument.table.for_shapes) return {upload(argument.table), 0, argument.offset};
    blocks_.push_back({.make_table = argument.table.for_shapes});
    return {{}, blocks_.size() - 1};
  }

  /// Of all tables so far.
  int64_t table_bytes = 0;

 private:
  /// A value's index with -1, or a node's with the number of its scratch.
  using Key = std::pair<size_t, int>;

  size_t block_of(Value value, size_t launch) {
    return use({value.index(), -1}, fusion_.bytes(value), launch);
  }

  size_t use(const Key& key, Extent bytes, size_t launch) {
    const auto [found, is_new] = known_.try_emplace(key, blocks_.size());
    if (is_new) blocks_.push_back({bytes, launch, launch});
    Executable::Block& block = blocks_[found->second];
    block.first = std::min(block.first, launch);
    block.last = std::max(block.last, launch);
    return found->second;
  }

  Memory::Ptr upload(const Table& table) {
    const int64_t bytes = padded_bytes(table.bytes);
    Memory::Ptr memory = weights_.get(Digest(table.key).add("opencl").add(bytes), [&] {
      staging_.reserve(bytes);
      std::memset(staging_.data(), 0, bytes);
      table.fill(staging_.data());
      return Memory::allocate(target_.device, bytes, staging_.data());
    });
    if (tables_.insert(memory.get()).second) table_bytes += bytes;
    return memory;
  }

  std::vector<Executable::Block>& blocks_;
  const Fusion& fusion_;
  const Target& target_;
  WeightCache& weights_;
  std::map<Key, size_t> known_;
  std::set<const Memory*> tables_;
  Buffer staging_;
};

void divide(const Executable& executable, const Ints& bytes, const std::vector<size_t>& blocks,
            BlockLayout& result) {
  std::vector<Lifetime> own;
  own.reserve(blocks.size());
  for (const size_t block : blocks)
    own.push_back({padded_bytes(bytes[block]), executable.blocks[block].first,
                   executable.blocks[block].last});
  const ArenaLayout layout = lay_out(own);
  if (layout.bytes > executable.most_bytes && blocks.size() > 1) {
    std::vector<size_t> halves[2];
    for (size_t i = 0; i < blocks.size(); ++i) halves[i % 2].push_back(blocks[i]);
    for (const auto& half : halves) divide(executable, bytes, half, result);
    return;
  }
  for (size_t i = 0; i < blocks.size(); ++i)
    result.starts[blocks[i]] = {result.arenas.size(), layout.offsets[i]};
  result.arenas.push_back(std::max<int64_t>(layout.bytes, 1));
}

}  // namespace

void place_arguments(Executable& executable, std::span<CompiledStage> compiled,
                     std::span<const Kernel> kernels, std::span<const Stage> stages,
                     const Fusion& fusion, const Target& target, WeightCache& weights) {
  Placer placer(executable, fusion, target, weights);
  std::vector<CompiledStage::Kernel*> described;
  for (size_t number = 0; number < stages.size(); ++number) {
    Executable::Stage& stage = executable.stages[number];
    const auto& [nodes, uploads, downloads] = stages[number];
    for (const Group& group : fusion.groups()[number]) {
      if (!group.updates_in_place) continue;
      const Value cache = group.anchor->inputs[2];
      placer.share(group.stored[0], cache, stage.first);
      compiled[number].updates.emplace_back(
          std::ranges::find(uploads, cache) - uploads.begin(),
          std::ranges::find(downloads, group.stored[0]) - downloads.begin());
    }
    for (const Value value : uploads) stage.uploads.push_back(placer.transfer(value, stage.first));
    for (const Value value : downloads)
      stage.downloads.push_back(placer.transfer(value, stage.last - 1));
    for (const auto& [upload, download] : compiled[number].updates)
      stage.uploads[upload].is_updated = stage.downloads[download].is_updated = true;
    for (size_t launch = stage.first; launch < stage.last; ++launch) {
      const int64_t earlier_bytes = placer.table_bytes;
      for (const Argument& argument : kernels[launch].arguments) {
        executable.launches[launch].arguments.push_back(
            placer.place(kernels[launch], argument, launch));
        stage.checks |= argument.kind == Argument::Kind::fault;
      }
      described.push_back(&compiled[number].kernels[launch - stage.first]);
      described.back()->weight_bytes = placer.table_bytes - earlier_bytes;
    }
  }
  executable.most_bytes = std::min(target.limits.buffer_bytes, largest_arena);

  Ints bytes;
  for (const Executable::Block& block : executable.blocks) {
    if (bytes.emplace_back(block.bytes.seen()) > 0)
      described[block.first]->tensors.emplace_back(block.bytes, block.last);
  }
  const Ints arenas = BlockLayout(executable, bytes).arenas;
  const int64_t total = std::reduce(arenas.begin(), arenas.end(), placer.table_bytes);
  require(total <= target.limits.memory_bytes, "{} bytes are needed, but the memory of {} has {}",
          total, target.device->info().name, target.limits.memory_bytes);
}

BlockLayout::BlockLayout(const Executable& executable, const Ints& bytes) : starts(bytes.size()) {
  std::vector<size_t> blocks(bytes.size());
  std::iota(blocks.begin(), blocks.end(), 0);
  divide(executable, bytes, blocks, *this);
}

}  // namespace fuselet::opencl
