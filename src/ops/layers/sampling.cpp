#include "ops/layers/sampling.h"

#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

struct Tap {
  /// A whole number, as a float.
  Value cell;
  /// Null for 1.
  Value weight{};
};

Value floor(Value x) { return compute(ScalarOp::floor, {x}); }

/// Folds `at` back and forth into [low, high].
Value mirrored(Value at, double low, double high) {
  if (high <= low) return at * 0;
  const double period = 2 * (high - low);
  const Value shifted = at - low;
  const Value turns = compute(ScalarOp::round, {shifted / period});
  return compute(ScalarOp::abs, {shifted - turns * period}) + low;
}

/// The cell that stands for `cell`. With `zeros`, the image has a frame of them, one cell wide.
Value within(Value cell, double extent, Outside outside) {
  if (outside == Outside::zeros) return clamp(cell + 1, 0, extent + 1);
  if (outside == Outside::mirror_at_centres) cell = mirrored(cell, 0, extent - 1);
  if (outside == Outside::mirror_at_edges) cell = mirrored(cell, -0.5, extent - 0.5);
  return clamp(cell, 0, extent - 1);
}

std::vector<Tap> taps_at(Value at, Interpolation interpolation) {
  if (interpolation == Interpolation::nearest) return {{compute(ScalarOp::round, {at})}};
  const Value below = floor(at);
  const Value fraction = at - below;
  if (interpolation == Interpolation::linear) return {{below, 1 - fraction}, {below + 1, fraction}};
  constexpr double a = usual_cubic_coefficient;
  return {{below - 1, cubic_far(fraction + 1, a)},
          {below, cubic_near(fraction, a)},
          {below + 1, cubic_near(1 - fraction, a)},
          {below + 2, cubic_far(2 - fraction, a)}};
}

class Sampler {
 public:
  Sampler(Value x, const Values& coordinates, Interpolation interpolation, Outside outside) {
    Ints frame(x.rank(), outside == Outside::zeros ? 1 : 0);
    frame.front() = frame.back() = 0;
    const Value framed = pad(x, frame, frame);
    const int64_t pixels = product(framed.shape(), 0, x.rank() - 1);
    extents_ = framed.shape();
    pixels_ = reshape(framed, {pixels, x.extent(-1)});
    // Pixels are counted in floats, which the fast kernels have, as far as those are exact.
    counter_ = pixels <= 1 << 24 ? DataType::float32 : DataType::float64;
    for (int axis = 1; axis < x.rank() - 1; ++axis) {
      const auto extent = static_cast<double>(x.extent(axis));
      Value at = coordinates[axis - 1];
      if (outside == Outside::zeros || outside == Outside::border) at = clamp(at, -3, extent + 2);
      for (Tap& tap : taps_.emplace_back(taps_at(at, interpolation))) {
        tap.cell = within(cast(tap.cell, counter_), extent, outside);
      }
    }
  }

  /// The weighted sum over the spatial axes from `axis` on. `outer` counts those before it.
  [[nodiscard]] Value blend(Value outer, size_t axis) const {
    outer = cast(outer, counter_);
    if (axis == taps_.size()) {
      const bool small = counter_ == DataType::float32;
      return gather(pixels_, cast(outer, small ? DataType::int32 : DataType::int64), 0);
    }
    Value sum;
    for (const Tap& tap : taps_[axis]) {
      Value term = blend(outer * static_cast<double>(extents_[axis + 1]) + tap.cell, axis + 1);
      if (tap.weight) term = term * unsqueeze(tap.weight, {-1});
      sum = sum ? sum + term : term;
    }
    return sum;
  }

 private:
  Shape extents_;
  Value pixels_;
  DataType counter_;
  std::vector<std::vector<Tap>> taps_;
};

}  // namespace

Value sample(Value x, const Values& coordinates, Interpolation interpolation, Outside outside) {
  Values inputs{x};
  for (const Value along : coordinates) inputs.push_back(cast(along, x.dtype()));
  return emit(Sample{interpolation, outside}, std::move(inputs));
}

Types Sample::infer(const Values& inputs) {
  const Value x = inputs[0];
  const auto coordinates = std::span(inputs).subspan(1);
  // Each axis multiplies the number of gathers.
  constexpr size_t most_axes = 5;
  require(is_float(x.dtype()) && x.rank() == std::ssize(coordinates) + 2 && !coordinates.empty() &&
              coordinates.size() <= most_axes,
          "{} must be floats with a spatial axis for each of {} coordinates, and 1 to {} in all", x,
          coordinates.size(), most_axes);
  require(coordinates[0].extent(0) == x.extent(0), "{} and the coordinates {} differ in batch size",
          x, coordinates[0]);
  Extents shape;
  for (const Value along : coordinates) shape = broadcast_shapes(shape, along.shape());
  shape.push_back(x.extent(-1));
  require(x.size() > 0 || element_count(shape) == 0, "{} has no cells to sample", x);
  return {{x.dtype(), std::move(shape)}};
}

Values Sample::decompose(const Values& inputs) const {
  const Value x = inputs[0];
  return {Sampler(x, {inputs.begin() + 1, inputs.end()}, interpolation, outside)
              .blend(iota(x.graph(), x.extent(0), inputs[1].rank() - 1), 0)};
}

}  // namespace fuselet
