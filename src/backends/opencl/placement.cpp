#include "backends/opencl/placement.h"

#include <cstring>
#include <map>
#include <numeric>

#include "base/arena.h"

namespace fuselet::opencl {
namespace {

using Place = Executable::Place;

/// Offsets count 32-bit words in 32 bits.
constexpr int64_t largest_arena = int64_t{1} << 34;

/// Collects the lifetimes, in launches, and then completes the places that were asked for.
class Arenas {
 public:
  size_t add(int64_t bytes, size_t launch) {
    lifetimes_.push_back({padded_bytes(bytes), launch, launch});
    return lifetimes_.size() - 1;
  }

  void use(size_t block, size_t launch, Place& place) {
    lifetimes_[block].first = std::min(lifetimes_[block].first, launch);
    lifetimes_[block].last = std::max(lifetimes_[block].last, launch);
    places_.emplace_back(block, &place);
  }

  /// Returns the size of each arena.
  Ints lay_out_within(int64_t most_bytes) {
    std::vector<size_t> blocks(lifetimes_.size());
    std::iota(blocks.begin(), blocks.end(), 0);
    starts_.resize(blocks.size());
    divide(blocks, most_bytes);
    for (const auto& [block, place] : places_) {
      place->arena = starts_[block].arena;
      place->offset += starts_[block].offset;
    }
    return sizes_;
  }

 private:
  void divide(const std::vector<size_t>& blocks, int64_t most_bytes) {
    std::vector<Lifetime> own;
    own.reserve(blocks.size());
    for (const size_t block : blocks) own.push_back(lifetimes_[block]);
    const ArenaLayout layout = lay_out(own);
    if (layout.bytes > most_bytes && blocks.size() > 1) {
      std::vector<size_t> halves[2];
      for (size_t i = 0; i < blocks.size(); ++i) halves[i % 2].push_back(blocks[i]);
      for (const auto& half : halves) divide(half, most_bytes);
      return;
    }
    for (size_t i = 0; i < blocks.size(); ++i)
      starts_[blocks[i]] = {{}, sizes_.size(), layout.offsets[i]};
    sizes_.push_back(layout.bytes);
  }

  std::vector<Lifetime> lifetimes_;
  std::vector<std::pair<size_t, Place*>> places_;
  std::vector<Place> starts_;
  Ints sizes_;
};

}  // namespace

void place_arguments(Executable& executable, std::span<const Kernel> kernels,
                     std::span<const Stage> stages, const Fusion& fusion, const Target& target,
                     WeightCache& weights) {
  Arenas arenas;
  std::map<size_t, size_t> blocks;
  const auto use = [&](Value value, size_t launch, Place& place) {
    const auto [found, is_new] = blocks.try_emplace(value.index());
    if (is_new) found->second = arenas.add(fusion.bytes(value), launch);
    arenas.use(found->second, launch, place);
  };
  const size_t faults = arenas.add(std::ssize(kernels) * int64_t{sizeof(Fault)}, 0);
  arenas.use(faults, kernels.size(), executable.faults);

  Buffer staging;
  std::map<const MemoryHandle*, int64_t> table_bytes;
  const auto upload = [&](const Table& table) {
    const int64_t bytes = padded_bytes(table.bytes);
    auto memory = weights.get(Digest(table.key).add("opencl").add(bytes), [&] {
      staging.reserve(bytes);
      std::memset(staging.data(), 0, bytes);
      table.fill(staging.data());
      return std::make_shared<MemoryHandle>(target.device->allocate(bytes, staging.data()));
    });
    table_bytes[memory.get()] = bytes;
    return memory;
  };

  for (size_t number = 0; number < stages.size(); ++number) {
    Executable::Stage& stage = executable.stages[number];
    const auto transfer = [&](const Values& values, std::vector<Executable::Transfer>& transfers,
                              size_t launch) {
      transfers.resize(values.size());
      for (size_t i = 0; i < values.size(); ++i) {
        transfers[i].bytes = values[i].type().bytes();
        use(values[i], launch, transfers[i].place);
      }
    };
    transfer(stages[number].uploads, stage.uploads, stage.first);
    transfer(stages[number].downloads, stage.downloads, stage.last - 1);
    for (size_t launch = stage.first; launch < stage.last; ++launch) {
      std::vector<Place>& places = executable.launches[launch].arguments;
      places.resize(kernels[launch].arguments.size());
      for (size_t i = 0; i < places.size(); ++i) {
        const Argument& argument = kernels[launch].arguments[i];
        places[i].offset = argument.offset;
        switch (argument.kind) {
          case Argument::Kind::tensor:
            use(argument.value, launch, places[i]);
            break;
          case Argument::Kind::table:
            places[i].table = upload(argument.table);
            break;
          case Argument::Kind::scratch:
            arenas.use(arenas.add(argument.table.bytes, launch), launch, places[i]);
            break;
          case Argument::Kind::fault:
            places[i].offset = static_cast<int64_t>(launch * sizeof(Fault));
            arenas.use(faults, launch, places[i]);
            stage.checks = true;
        }
      }
    }
  }
  executable.arenas = arenas.lay_out_within(std::min(target.limits.buffer_bytes, largest_arena));
  int64_t total = std::reduce(executable.arenas.begin(), executable.arenas.end());
  for (const auto& [memory, bytes] : table_bytes) total += bytes;
  require(total <= target.limits.memory_bytes, "{} bytes are needed, but the memory of {} has {}",
          total, target.device->info().name, target.limits.memory_bytes);
}

}  // namespace fuselet::opencl
