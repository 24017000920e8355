#include "ops/resize.h"

#include <algorithm>
#include <cmath>

namespace fuselet {
namespace {

/// Multiplies before it divides, so that a coordinate that is exactly a tie comes out as one.
double source_coordinate(const ResizeOptions& options, double index, double from,
                         const ResizedAxis& to) {
  const auto times_ratio = [&](double at, double above, double below) -> double {
    if (!options.float32_ratio) return at * above / below;
    return static_cast<float>(at) * static_cast<float>(above / below);
  };
  const auto extent = static_cast<double>(to.extent);
  const auto unscaled = [&](double at) {
    // A scale is no more exact than float32, in which 1 / 0.33333334 is 3.
    return to.scale > 0 ? static_cast<float>(at / to.scale) : times_ratio(at, from, extent);
  };
  const double length = to.scale > 0 ? from * to.scale : extent;
  switch (options.coordinates) {
    case Coordinates::half_pixel:
      return unscaled(index + 0.5) - 0.5;
    case Coordinates::pytorch_half_pixel:
      return to.extent > 1 ? unscaled(index + 0.5) - 0.5 : 0;
    case Coordinates::half_pixel_corner:
      return unscaled(index + 0.5);
    case Coordinates::align_corners:
      return length > 1 ? times_ratio(index, from - 1, length - 1) : 0;
    default:
      return unscaled(index);
  }
}

double nearest(NearestRounding rounding, double coordinate) {
  switch (rounding) {
    case NearestRounding::half_down:
      return std::ceil(coordinate - 0.5);
    case NearestRounding::half_up:
      return std::floor(coordinate + 0.5);
    case NearestRounding::down:
      return std::floor(coordinate);
    default:
      return std::ceil(coordinate);
  }
}

AxisTaps make_taps(Value x, const ResizedAxis& to, const ResizeOptions& options) {
  constexpr int64_t limit = int64_t{1} << 26;
  require(to.extent >= 0 && std::max(to.extent, x.extent(to.axis)) <= limit &&
              (x.extent(to.axis) > 0 || to.extent == 0) && std::isfinite(to.scale),
          "axis {} of {} cannot be resized to {}", to.axis, x, to.extent);
  const auto from = static_cast<double>(x.extent(to.axis));
  const bool linear = options.interpolation == Interpolation::linear;
  AxisTaps taps{.axis = x.axis(to.axis), .taps = linear ? 2 : 1};
  const auto add_source = [&](double source) {
    taps.sources.push_back(static_cast<int32_t>(std::clamp(source, 0.0, from - 1)));
  };
  for (int64_t index = 0; index < to.extent; ++index) {
    const double at = source_coordinate(options, static_cast<double>(index), from, to);
    if (linear) {
      const double inside = std::clamp(at, 0.0, from - 1);
      const double fraction = inside - std::floor(inside);
      add_source(std::floor(inside));
      add_source(std::ceil(inside));
      taps.weights.push_back(static_cast<float>(1 - fraction));
      taps.weights.push_back(static_cast<float>(fraction));
    } else {
      add_source(nearest(options.rounding, at));
    }
  }
  return taps;
}

bool changes_nothing(const AxisTaps& taps, int64_t from) {
  for (int64_t i = 0; i < std::ssize(taps.sources); ++i) {
    if (taps.sources[i] != i / taps.taps) return false;
  }
  return taps.extent() == from;
}

/// `width` is the number of `T` in one element.
template <class T>
std::vector<T> resample(const std::vector<AxisTaps>& axes, std::vector<T> x, Shape shape,
                        int64_t width) {
  for (size_t next = axes.size(); next-- > 0;) {
    const AxisTaps& along = axes[next];
    const int64_t inner = product(shape, along.axis + 1, shape.size()) * width;
    const int64_t outer = product(shape, 0, along.axis);
    require_memory(checked_mul(outer * inner * sizeof(T), along.extent()));
    std::vector<T> y(outer * along.extent() * inner);
    for (int64_t row = 0; row < outer * along.extent(); ++row) {
      for (int64_t tap = 0; tap < along.taps; ++tap) {
        const int64_t entry = row % along.extent() * along.taps + tap;
        const T* from =
            &x[(row / along.extent() * shape[along.axis] + along.sources[entry]) * inner];
        T* to = &y[row * inner];
        for (int64_t i = 0; i < inner; ++i) {
          const T term =
              along.weights.empty() ? from[i] : static_cast<T>(from[i] * along.weights[entry]);
          to[i] = tap == 0 ? term : static_cast<T>(to[i] + term);
        }
      }
    }
    shape[along.axis] = along.extent();
    x = std::move(y);
  }
  return x;
}

template <class T>
void resample_as(const Resize& op, const Array& x, const MutableArray& y) {
  const auto width = static_cast<int64_t>(size_of(x.dtype()) / sizeof(T));
  std::ranges::copy(
      resample(op.axes, std::vector<T>(x.as<T>(), x.as<T>() + x.size() * width), x.shape(), width),
      y.as<T>());
}

}  // namespace

bool Resize::is_nearest() const {
  return std::ranges::all_of(axes, [](const AxisTaps& along) { return along.weights.empty(); });
}

Types Resize::infer(const Values& inputs) const {
  require(is_nearest() || is_float(inputs[0].dtype()), "{} cannot be interpolated", inputs[0]);
  Shape shape = inputs[0].shape();
  for (const AxisTaps& along : axes) shape[along.axis] = along.extent();
  return {inputs[0].type().with_shape(std::move(shape))};
}

void Resize::reference(Inputs inputs, Outputs outputs) const {
  if (is_nearest()) {
    resample_as<uint8_t>(*this, inputs[0], outputs[0]);
  } else if (inputs[0].dtype() == DataType::float32) {
    resample_as<float>(*this, inputs[0], outputs[0]);
  } else {
    outputs[0].write(resample(axes, inputs[0].read<double>(), inputs[0].shape(), 1));
  }
}

Value resize(Value x, const std::vector<ResizedAxis>& axes, const ResizeOptions& options) {
  Resize op;
  std::vector<bool> seen(x.rank());
  for (const ResizedAxis& to : axes) {
    require(!seen[x.axis(to.axis)], "axis {} is resized twice", to.axis);
    seen[x.axis(to.axis)] = true;
    AxisTaps taps = make_taps(x, to, options);
    if (!changes_nothing(taps, x.extent(to.axis))) op.axes.push_back(std::move(taps));
  }
  std::ranges::sort(op.axes, {}, &AxisTaps::axis);
  return op.axes.empty() ? x : emit(std::move(op), {x});
}

}  // namespace fuselet
