#include "base/arena.h"

#include <algorithm>
#include <numeric>

#include "base/buffer.h"

namespace fuselet {
namespace {

/// Steps per entry of the index of placed tensors, which keeps long graphs from quadratic time.
constexpr size_t steps_per_bucket = 16;

int64_t largest_live_set(std::span<const Lifetime> tensors) {
  Ints changes(1);
  for (const Lifetime& tensor : tensors) {
    changes.resize(std::max(changes.size(), tensor.last + 2));
    changes[tensor.first] =
        checked_add(changes[tensor.first], round_up(tensor.bytes, buffer_alignment));
    changes[tensor.last + 1] -= round_up(tensor.bytes, buffer_alignment);
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin(), checked_add);
  return std::ranges::max(changes);
}

/// Each at the lowest offset that is free for its whole life.
ArenaLayout place(std::span<const Lifetime> tensors, const std::vector<size_t>& order) {
  ArenaLayout layout{.offsets = Ints(tensors.size())};
  std::vector<std::vector<size_t>> placed;
  std::vector<std::pair<int64_t, int64_t>> busy;
  for (const size_t index : order) {
    const Lifetime& tensor = tensors[index];
    const size_t last_bucket = tensor.last / steps_per_bucket;
    placed.resize(std::max(placed.size(), last_bucket + 1));
    busy.clear();
    for (size_t bucket = tensor.first / steps_per_bucket; bucket <= last_bucket; ++bucket) {
      for (const size_t other : placed[bucket]) {
        if (tensors[other].first > tensor.last || tensors[other].last < tensor.first) continue;
        busy.emplace_back(layout.offsets[other], layout.offsets[other] + tensors[other].bytes);
      }
      placed[bucket].push_back(index);
    }
    std::ranges::sort(busy);
    int64_t offset = 0;
    for (const auto& [begin, end] : busy) {
      if (offset + tensor.bytes <= begin) break;
      offset = std::max(offset, round_up(end, buffer_alignment));
    }
    layout.offsets[index] = offset;
    layout.bytes = std::max(layout.bytes, checked_add(offset, tensor.bytes));
  }
  return layout;
}

}  // namespace

// Largest first, which mostly wastes nothing. Otherwise, the tensors that end too high go earlier.
ArenaLayout lay_out(std::span<const Lifetime> tensors) {
  constexpr int most_retries = 12;
  std::vector<size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-tensors[i].bytes, i); });

  const int64_t live_bytes = largest_live_set(tensors);
  ArenaLayout latest = place(tensors, order);
  ArenaLayout best = latest;
  for (int retry = 0; retry < most_retries && best.bytes - live_bytes > live_bytes / 50; ++retry) {
    std::ranges::stable_partition(
        order, [&](size_t i) { return latest.offsets[i] + tensors[i].bytes > live_bytes; });
    latest = place(tensors, order);
    if (latest.bytes < best.bytes) best = latest;
  }
  best.live_bytes = live_bytes;

  return best;
}

}  // namespace fuselet
