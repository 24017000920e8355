#include "ops/transposed_conv.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "ops/concat.h"
#include "ops/gather.h"
#include "ops/view.h"

namespace fuselet {
namespace {

/// Along one axis, the taps fall into phases: those of one phase reach the same outputs, which lie
/// a stride apart. So each phase is a convolution, whose result t is output `t * stride + phase *
/// dilation - crop`.
struct Phases {
  /// Tap k is in phase `k % count`.
  int64_t count = 0;
  /// 1 where some outputs are in no phase. They take a further one, whose weights are 0.
  int64_t idle = 0;
  WindowAxis window{};
  /// For each output index, its place among the results, of which each has all phases.
  Ints sources{};

  [[nodiscard]] int64_t all() const { return count + idle; }
};

Phases phases_of(const TransposedAxis& axis, int64_t taps, int64_t input_extent) {
  const int64_t span = WindowAxis{taps, axis.stride, axis.dilation}.span();
  require(axis.extent >= 0 && axis.crop >= -max_elements && axis.crop <= max_elements,
          "a window of {} cells cannot give {} outputs with a padding of {}", span, axis.extent,
          axis.crop);
  require_memory(checked_mul(axis.extent, 2 * sizeof(int64_t)));
  const int64_t shared = std::gcd(axis.stride, axis.dilation);
  Phases phases{.count = std::min(axis.stride / shared, taps)};
  phases.window = {.size = ceil_div(taps, phases.count), .dilation = axis.dilation / shared};

  std::unordered_map<int64_t, int64_t> by_remainder;
  for (int64_t phase = 0; phase < phases.count; ++phase) {
    by_remainder[phase * axis.dilation % axis.stride] = phase;
  }
  const int64_t reach = phases.window.span() - 1;
  int64_t first = reach;
  int64_t last = input_extent - 1;
  std::vector<std::pair<int64_t, int64_t>> places;
  for (int64_t index = axis.crop; index < axis.crop + axis.extent; ++index) {
    const auto found = by_remainder.find((index % axis.stride + axis.stride) % axis.stride);
    if (found == by_remainder.end()) {
      phases.idle = 1;
      places.emplace_back(0, phases.count);
      continue;
    }
    const int64_t result = (index - found->second * axis.dilation) / axis.stride;
    first = std::min(first, result);
    last = std::max(last, result);
    places.emplace_back(result, found->second);
  }
  phases.window.pad_before = reach - first;
  phases.window.pad_after = std::max(first, last) - (input_extent - 1);
  for (const auto& [result, phase] : places) {
    phases.sources.push_back((phase == phases.count ? 0 : result - first) * phases.all() + phase);
  }
  return phases;
}

Value pad_end(Value x, int axis, int64_t amount) {
  Ints after(x.rank());
  after[axis] = amount;
  return pad(x, Ints(x.rank()), std::move(after));
}

/// Weights whose output channels count [group, phase of each axis..., channel within the group].
Value weights_by_phase(Value weights, const std::vector<Phases>& axes, int64_t groups) {
  const int rank = static_cast<int>(axes.size());
  Shape split{groups, weights.extent(0) / groups};
  Shape joined{weights.extent(0)};
  for (int axis = 0; axis < rank; ++axis) {
    const Phases& along = axes[axis];
    weights =
        pad_end(weights, axis + 1, along.window.size * along.count - weights.extent(axis + 1));
    split.insert(split.end(), {along.window.size, along.count});
    joined[0] = checked_mul(joined[0], along.all());
    joined.push_back(along.window.size);
  }
  split.push_back(weights.extent(-1));
  joined.push_back(weights.extent(-1));
  weights = reshape(weights, split);
  Ints order = all_axes(weights.rank());
  order[rank + 1] = 1;
  for (int axis = 0; axis < rank; ++axis) {
    const int taps = 2 + 2 * axis;
    weights = slice(weights, taps, split[taps] - 1, split[taps], -1);
    weights = pad_end(weights, taps + 1, axes[axis].idle);
    order[1 + axis] = taps + 1;
    order[rank + 2 + axis] = taps;
  }
  return reshape(transpose(weights, std::move(order)), std::move(joined));
}

/// Moves the phases from the channels to their spatial axes, and picks the outputs.
Value interleave(Value results, const std::vector<Phases>& axes, int64_t groups, int64_t channels) {
  const int rank = static_cast<int>(axes.size());
  Shape split = results.shape();
  Shape joined = results.shape();
  split.back() = groups;
  joined.back() = channels;
  Ints order{0};
  for (int axis = 0; axis < rank; ++axis) {
    split.push_back(axes[axis].all());
    joined[axis + 1] *= axes[axis].all();
    order.insert(order.end(), {axis + 1, rank + 2 + axis});
  }
  split.push_back(channels / groups);
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  Value y = reshape(transpose(reshape(results, split), std::move(order)), std::move(joined));
  for (int axis = 0; axis < rank; ++axis) {
    const Ints& sources = axes[axis].sources;
    y = gather(y, y.graph().constant(DataType::int64, {std::ssize(sources)}, sources), axis + 1);
  }
  return y;
}

}  // namespace

Value transposed_conv(Value x, Value weights, Value bias, const std::vector<TransposedAxis>& axes,
                      int64_t groups, DynamicRange range) {
  require(x.rank() == std::ssize(axes) + 2 && weights.rank() == x.rank(),
          "the input {} and the weights {} must have {} axes", x, weights, axes.size() + 2);
  const int64_t channels = weights.extent(0);
  require(groups >= 1 && channels % groups == 0, "{} output channels cannot form {} groups",
          channels, groups);
  std::vector<Phases> phases;
  Conv op{.groups = groups};
  int64_t copies = 1;
  for (int axis = 1; axis + 1 < x.rank(); ++axis) {
    phases.push_back(phases_of(axes[axis - 1], weights.extent(axis), x.extent(axis)));
    op.window.push_back(phases.back().window);
    copies = checked_mul(copies, phases.back().all());
  }
  if (bias) {
    require(bias.size() == channels, "the bias {} must have {} elements", bias, channels);
    bias = slice(reshape(bias, {groups, 1, channels / groups}), 1, 0, copies, 0);
    bias = reshape(bias, {bias.size()});
  }
  return interleave(conv(x, weights_by_phase(weights, phases, groups), bias, op, range), phases,
                    groups, channels);
}

}  // namespace fuselet
