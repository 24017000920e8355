#include "base/arena.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <set>
#include "base/buffer.h"

namespace fuselet {
namespace {

/// Bytes from `begin` up to, but without, `end`.
struct Stretch {
  int64_t begin;
  int64_t end;
};

/// In order, with neighbours joined.
using Stretches = std::vector<Stretch>;

void join_into(Stretches& all, Stretch more) {
  const auto first = std::ranges::lower_bound(all, more.begin, {}, &Stretch::end);
  const auto last = std::ranges::upper_bound(first, all.end(), more.end, {}, &Stretch::begin);
  if (first == last) {
    all.insert(first, more);
    return;
  }
  *first = {std::min(first->begin, more.begin), std::max((last - 1)->end, more.end)};
  all.erase(first + 1, last);
}

/// The bytes that are taken, in a binary tree over the steps, so that a search does not meet each
/// tensor that lives at the time. A tensor is in the way of another if it lives at that one's first
/// step, or starts during its life.
class Occupancy {
 public:
  explicit Occupancy(size_t steps) : steps_(steps), living_(2 * steps), starting_(2 * steps) {}

  /// Takes the lowest offset that is free for the tensor's whole life.
  int64_t take(const Lifetime& tensor) {
    const int64_t bytes = round_up(tensor.bytes, buffer_alignment);
    if (bytes == 0) return 0;
    obstacles_.clear();
    for_nodes_above(tensor.first, [&](size_t node) { obstacles_.emplace_back(living_[node]); });
    for_nodes_covering(tensor, [&](size_t node) { obstacles_.emplace_back(starting_[node]); });
    const int64_t offset = first_gap(bytes);
    const Stretch taken{offset, checked_add(offset, bytes)};
    for_nodes_above(tensor.first, [&](size_t node) { join_into(starting_[node], taken); });
    for_nodes_covering(tensor, [&](size_t node) { join_into(living_[node], taken); });
    return offset;
  }

 private:
  template <class Visitor>
  void for_nodes_above(size_t step, const Visitor& visit) const {
    for (size_t node = steps_ + step; node > 0; node /= 2) visit(node);
  }

  template <class Visitor>
  void for_nodes_covering(const Lifetime& life, const Visitor& visit) const {
    for (size_t low = steps_ + life.first, high = steps_ + life.last + 1; low < high;
         low /= 2, high /= 2) {
      if (low % 2 == 1) visit(low++);
      if (high % 2 == 1) visit(--high);
    }
  }

  int64_t first_gap(int64_t bytes) {
    int64_t offset = 0;
    for (int64_t before = -1; std::exchange(before, offset) != offset;) {
      std::erase_if(obstacles_, [](std::span<const Stretch> rest) { return rest.empty(); });
      for (std::span<const Stretch>& rest : obstacles_) {
        for (; !rest.empty() && rest[0].begin - offset < bytes; rest = rest.subspan(1))
          offset = std::max(offset, rest[0].end);
      }
    }
    return offset;
  }

  size_t steps_;
  /// By node: the tensors that live through all its steps, and those that start at one of them.
  std::vector<Stretches> living_;
  std::vector<Stretches> starting_;
  std::vector<std::span<const Stretch>> obstacles_;
};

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

ArenaLayout place(std::span<const Lifetime> tensors, const std::vector<size_t>& order) {
  size_t steps = 0;
  for (const Lifetime& tensor : tensors) steps = std::max(steps, tensor.last + 1);
  Occupancy occupancy(steps);
  ArenaLayout layout{.offsets = Ints(tensors.size())};
  for (const size_t index : order) {
    layout.offsets[index] = occupancy.take(tensors[index]);
    layout.bytes = std::max(layout.bytes, layout.offsets[index] + tensors[index].bytes);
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

ArenaOrder::ArenaOrder(std::span<const Lifetime> tensors, const Ints& offsets) {
  // A tensor arrives at twice its first step, and leaves just after twice its last.
  std::vector<std::pair<size_t, size_t>> events;
  for (size_t i = 0; i < tensors.size(); ++i)
    events.insert(events.end(), {{2 * tensors[i].first, i}, {2 * tensors[i].last + 1, i}});
  std::ranges::sort(events);
  const auto height = [&](size_t i) { return std::pair(offsets[i], i); };
  std::set<std::pair<int64_t, size_t>> live;
  for (const auto& [time, tensor] : events) {
    if (time % 2 == 1) {
      live.erase(height(tensor));
      continue;
    }
    const auto at = live.insert(height(tensor)).first;
    if (at != live.begin()) supports_.push_back({std::prev(at)->second, tensor});
    if (std::next(at) != live.end()) supports_.push_back({tensor, std::next(at)->second});
  }
  std::ranges::sort(supports_, {}, [&](const Support& pair) { return height(pair.upper); });
}

int64_t ArenaOrder::place(const Ints& bytes, Ints& offsets) const {
  offsets.assign(bytes.size(), 0);
  for (const auto& [lower, upper] : supports_) {
    const int64_t end = checked_add(offsets[lower], round_up(bytes[lower], buffer_alignment));
    offsets[upper] = std::max(offsets[upper], end);
  }
  int64_t total = 0;
  for (size_t i = 0; i < bytes.size(); ++i)
    total = std::max(total, checked_add(offsets[i], bytes[i]));
  return total;
}

}  // namespace fuselet
