#include "ops/layers/transposed_conv.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet {
namespace {

/// Along one axis, the taps fall into phases: those of one phase reach the same outputs, which lie
/// a stride apart. So each phase is a convolution, whose result t is output `t * stride + phase *
/// dilation - crop`.
struct Phases {
  /// Tap k is in phase `k % count`.
  int64_t count = 0;
  /// The phases from this one on have a tap fewer, for which their weights start with a 0.
  int64_t first_short = 0;
  /// 1 where some outputs are in no phase. They take a further one, whose weights are 0.
  int64_t idle = 0;
  WindowAxis window{};
  /// For each output index, its place among the results, of which each has all phases.
  Ints sources{};
  /// If there are none, the outputs are these places.
  Slice places{};

  [[nodiscard]] int64_t all() const { return count + idle; }
  [[nodiscard]] bool has_added_zeros() const { return first_short < all(); }
};

Phases phases_of(const TransposedAxis& axis, int64_t taps, Extent input_extent) {
  const int64_t span = WindowAxis{taps, axis.stride, axis.dilation}.span();
  require(axis.extent >= 0 && axis.crop >= -max_elements && axis.crop <= max_elements,
          "a window of {} cells cannot give {} outputs with a padding of {}", span, axis.extent,
          axis.crop);
  const int64_t shared = std::gcd(axis.stride, axis.dilation);
  Phases phases{.count = std::min(axis.stride / shared, taps)};
  phases.window = {.size = ceil_div(taps, phases.count), .dilation = axis.dilation / shared};

  phases.first_short = taps - (phases.window.size - 1) * phases.count;
  std::unordered_map<int64_t, int64_t> by_remainder;
  for (int64_t phase = 0; phase < phases.count; ++phase) {
    by_remainder[phase * axis.dilation % axis.stride] = phase;
  }
  const int64_t reach = phases.window.span() - 1;
  // Without its first tap, a short phase's window must still start within the padding.
  int64_t first = reach - (phases.first_short < phases.count ? phases.window.dilation : 0);
  if (axis.dilation == 1 && taps >= axis.stride && axis.crop >= 0 && axis.extent > 0) {
    first = std::min(first, axis.crop / axis.stride);
    const Extent beyond = (axis.crop + axis.extent - 1) / axis.stride - (input_extent - 1);
    phases.window.pad_before = reach - first;
    phases.window.pad_after = std::max<Extent>(beyond, 0);
    phases.places = {.start = axis.crop - first * axis.stride, .count = axis.extent};
    return phases;
  }
  require_memory(checked_mul(axis.extent, 2 * sizeof(int64_t)));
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
  Extents after(x.rank());
  after[axis] = amount;
  return pad(x, Extents(x.rank()), std::move(after));
}

/// [group, phase of each axis..., channel within the group, tap of each axis..., input channel].
Value weights_by_phase(Value weights, const std::vector<Phases>& axes, int64_t groups) {
  const int rank = static_cast<int>(axes.size());
  Shape split{groups, weights.extent(0) / groups};
  for (int axis = 0; axis < rank; ++axis) {
    const Phases& along = axes[axis];
    weights =
        pad_end(weights, axis + 1, along.window.size * along.count - weights.extent(axis + 1));
    split.insert(split.end(), {along.window.size, along.count});
  }
  split.push_back(weights.extent(-1));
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
  return transpose(weights, std::move(order));
}

/// Whether `x` holds integers in disguise, and so neither NaN nor infinity.
bool is_dequantized(Value x) {
  while (made_by<Transpose>(x) != nullptr || made_by<Reshape>(x) != nullptr)
    x = x.producer()->inputs[0];
  return made_by<Dequantize>(x) != nullptr;
}

/// Computes all phases, with channels that count [group, phase of each axis..., channel].
class PhaseResults {
 public:
  /// An added zero would turn an infinite input into NaN for outputs whose windows do not hold it.
  /// Unless the input is finite, each phase therefore multiplies only its own taps.
  PhaseResults(Value x, Value bias, const std::vector<Phases>& axes, DynamicRange range)
      : x_(x), bias_(bias), axes_(axes), range_(range) {
    if (range != DynamicRange::none || is_dequantized(x)) return;
    for (int axis = 0; axis < std::ssize(axes); ++axis) {
      if (axes[axis].has_added_zeros()) divided_axes_ = axis + 1;
    }
  }

  Value compute(Value weights, const Conv& op) {
    add_parts(weights, op, 0, false);
    if (parts_.size() == 1 || op.groups == 1) return concat(std::move(parts_), -1);
    Extents shape = parts_[0].shape();
    shape.insert(shape.end() - 1, op.groups);
    for (Value& part : parts_) {
      shape.back() = part.extent(-1) / op.groups;
      part = reshape(part, shape);
    }
    const Value joined = concat(std::move(parts_), -1);
    shape.pop_back();
    shape.back() = op.groups * joined.extent(-1);
    return reshape(joined, shape);
  }

 private:
  /// Divides the phases of `axis` and the later ones into parts, in the order of the channels.
  void add_parts(Value weights, const Conv& op, int axis, bool is_idle) {
    if (axis == divided_axes_ || is_idle) return parts_.push_back(part(weights, op, is_idle));
    const Phases& along = axes_[axis];
    for (int64_t first = 0, last = 0; first < along.all(); first = last) {
      const bool is_short = first >= along.first_short && first < along.count;
      last = axis + 1 < divided_axes_ || first == along.count
                 ? first + 1
                 : (is_short ? along.count : along.first_short);
      Value own = slice(weights, 1 + axis, first, last - first);
      Conv narrowed = op;
      if (WindowAxis& window = narrowed.window[axis]; is_short) {
        own = slice(own, std::ssize(axes_) + 2 + axis, 1, --window.size);
        window.pad_before -= window.dilation;
      }
      add_parts(own, narrowed, axis + 1, first == along.count);
    }
  }

  [[nodiscard]] Value part(Value weights, const Conv& op, bool is_idle) const {
    constexpr int64_t nodes_for_a_part = 4;
    x_.graph().count_unrolled(1, nodes_for_a_part);
    const int first_tap = static_cast<int>(axes_.size()) + 2;
    Shape shape(weights.shape().begin() + first_tap - 1, weights.shape().end());
    const int64_t group_channels = shape[0];
    shape[0] = product(weights.shape(), 0, first_tap);
    Value bias;
    if (bias_) {
      const int64_t copies = product(weights.shape(), 1, first_tap - 1);
      bias = slice(reshape(bias_, {op.groups, 1, group_channels}), 1, 0, copies, 0);
      bias = reshape(bias, {shape[0]});
    }
    weights = reshape(weights, shape);
    if (!is_idle) return conv(x_, weights, bias, op, range_);
    return broadcast_to(bias ? bias : scalar_like(x_, 0),
                        op.infer({x_, weights, bias, {}, {}})[0].shape);
  }

  Value x_;
  Value bias_;
  const std::vector<Phases>& axes_;
  DynamicRange range_;
  /// The phases of all later axes share one convolution.
  int divided_axes_ = 0;
  Values parts_;
};

/// Moves the phases from the channels to their spatial axes, and picks the outputs.
Value interleave(Value results, const std::vector<Phases>& axes, int64_t groups, int64_t channels) {
  const int rank = static_cast<int>(axes.size());
  Extents split = results.shape();
  Extents joined = results.shape();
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
    y = sources.empty()
            ? slice(y, axis + 1, axes[axis].places.start, axes[axis].places.count)
            : gather(y, y.graph().constant(DataType::int64, {std::ssize(sources)}, sources),
                     axis + 1);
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
  for (int axis = 1; axis + 1 < x.rank(); ++axis) {
    phases.push_back(phases_of(axes[axis - 1], weights.extent(axis), x.extent(axis)));
    op.window.push_back(phases.back().window);
  }
  require(!bias || bias.size() == channels, "the bias {} must have {} elements", bias, channels);
  const Value results =
      PhaseResults(x, bias, phases, range).compute(weights_by_phase(weights, phases, groups), op);
  return interleave(results, phases, groups, channels);
}

}  // namespace fuselet
