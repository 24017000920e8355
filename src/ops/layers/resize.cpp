#include "ops/layers/resize.h"

#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"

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
  switch (options.coordinates) {
    case Coordinates::half_pixel:
      return unscaled(index + 0.5) - 0.5;
    case Coordinates::pytorch_half_pixel:
      return to.extent > 1 ? unscaled(index + 0.5) - 0.5 : 0;
    case Coordinates::half_pixel_corner:
      return unscaled(index + 0.5);
    case Coordinates::align_corners:
      return extent > 1 ? times_ratio(index, from - 1, extent - 1) : 0;
    case Coordinates::shifted_corners:
      return extent > 1 ? times_ratio(index + 0.5, from - 1, extent - 1) : unscaled(0.5);
    case Coordinates::half_pixel_centred: {
      const double unrounded = to.scale > 0 ? from * to.scale : extent;
      return unscaled(index + 0.5) - 0.5 + from / 2 * (1 - extent / unrounded);
    }
    case Coordinates::crop: {
      const double along =
          extent > 1 ? index * (to.end - to.start) / (extent - 1) : (to.end - to.start) / 2;
      // The bounds are float32, so one that is meant to meet the border must not miss it.
      return static_cast<float>((to.start + along) * (from - 1));
    }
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

double kernel(const ResizeOptions& options, double distance) {
  if (options.interpolation == Interpolation::linear) return std::max(1 - distance, 0.0);
  if (distance == 1 || distance >= 2) return 0;
  return (distance < 1 ? cubic_near<double> : cubic_far<double>)(distance,
                                                                 options.cubic_coefficient);
}

/// The cells of fill on each side of the input.
int64_t border_of(const ResizeOptions& options) {
  const bool blends = options.interpolation == Interpolation::linear ||
                      options.interpolation == Interpolation::cubic;
  return options.has_border && blends ? 1 : 0;
}

/// Exact in units of one over the output's extent.
AxisTaps area_taps(Value x, const ResizedAxis& to) {
  const int64_t from = x.extent(to.axis);
  const int64_t extent = to.extent;
  AxisTaps taps{.axis = x.axis(to.axis)};
  const auto first_of = [&](int64_t index) { return index * from / extent; };
  for (int64_t index = 0; index < extent; ++index)
    taps.taps = std::max(taps.taps, ceil_div((index + 1) * from, extent) - first_of(index));
  for (int64_t index = 0; index < extent; ++index) {
    for (int64_t cell = first_of(index); cell < first_of(index) + taps.taps; ++cell) {
      const int64_t overlap =
          std::min((cell + 1) * extent, (index + 1) * from) - std::max(cell * extent, index * from);
      taps.sources.push_back(static_cast<int32_t>(overlap > 0 ? cell : first_of(index)));
      taps.weights.push_back(static_cast<float>(static_cast<double>(std::max<int64_t>(overlap, 0)) /
                                                static_cast<double>(from)));
    }
  }
  return taps;
}

/// A kernel of any width, whose weights add up to 1. `stretch` is at least 1.
AxisTaps filter_taps(Value x, const ResizedAxis& to, const ResizeOptions& options, double stretch) {
  const auto from = static_cast<double>(x.extent(to.axis));
  const double reach = std::ceil((options.interpolation == Interpolation::cubic ? 2 : 1) * stretch);
  AxisTaps taps{.axis = x.axis(to.axis), .taps = 2 * static_cast<int64_t>(reach)};
  const auto border = static_cast<double>(border_of(options));
  std::vector<double> weights(taps.taps);
  for (int64_t index = 0; index < to.extent; ++index) {
    const double at = std::clamp(source_coordinate(options, static_cast<double>(index), from, to),
                                 -reach, from - 1 + reach);
    const double inside = std::clamp(std::round(at), 0.0, from - 1);
    double total = 0;
    for (int64_t tap = 0; tap < taps.taps; ++tap) {
      const double cell = std::floor(at) - reach + 1 + static_cast<double>(tap);
      const double source = std::clamp(cell, -border, from - 1 + border);
      const bool counts = source == cell || !options.excludes_outside;
      total += weights[tap] = counts ? kernel(options, std::fabs(cell - at) / stretch) : 0;
      taps.sources.push_back(static_cast<int32_t>((weights[tap] == 0 ? inside : source) + border));
    }
    for (const double weight : weights)
      taps.weights.push_back(total == 0 ? 0 : static_cast<float>(weight / total));
  }
  return taps;
}

/// For one or two taps.
void fill_tables(AxisTaps& taps, double from, const ResizedAxis& to, const ResizeOptions& options) {
  taps.sources.clear();
  taps.weights.clear();
  const auto add_source = [&](double source) {
    taps.sources.push_back(static_cast<int32_t>(std::clamp(source, 0.0, from - 1)));
  };
  for (int64_t index = 0; index < to.extent; ++index) {
    const double at = source_coordinate(options, static_cast<double>(index), from, to);
    if (taps.taps == 2) {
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
}

AxisTaps make_taps(Value x, const ResizedAxis& to, const ResizeOptions& options) {
  const auto from = static_cast<double>(x.extent(to.axis));
  const bool linear = options.interpolation == Interpolation::linear;
  const double length = to.scale > 0 ? from * to.scale : static_cast<double>(to.extent);
  const double stretch = options.antialias && to.extent > 0 ? std::max(from / length, 1.0) : 1;
  if (options.interpolation == Interpolation::area) return area_taps(x, to);
  if (options.interpolation == Interpolation::cubic ||
      (linear && (stretch > 1 || options.has_border))) {
    return filter_taps(x, to, options, stretch);
  }
  AxisTaps taps{.axis = x.axis(to.axis), .taps = linear ? 2 : 1};
  fill_tables(taps, from, to, options);
  return taps;
}

/// Null unless an extent is open, and the number of taps does not depend on it.
std::optional<AxisTaps> open_taps(Value x, const ResizedAxis& to, const ResizeOptions& options) {
  const bool linear = options.interpolation == Interpolation::linear;
  if ((x.extent(to.axis).is_fixed() && to.extent.is_fixed()) || options.has_border ||
      options.coordinates == Coordinates::crop ||
      !(linear ? !options.antialias : options.interpolation == Interpolation::nearest)) {
    return {};
  }
  return AxisTaps{.axis = x.axis(to.axis), .taps = linear ? 2 : 1, .recipe = {{to, options}}};
}

/// `y` with the fill wherever a crop lies beyond an input of extent `from`.
Value fill_outside(Value y, double from, const ResizedAxis& to, const ResizeOptions& options) {
  Ints outside(to.extent);
  for (int64_t index = 0; index < to.extent; ++index) {
    const double at = source_coordinate(options, static_cast<double>(index), from, to);
    outside[index] = at < 0 || at > from - 1 ? 1 : 0;
  }
  if (std::ranges::count(outside, 1) == 0) return y;
  Shape shape(y.rank() - y.axis(to.axis), 1);
  shape[0] = to.extent;
  return select(y.graph().constant(DataType::boolean, shape, outside), scalar_like(y, options.fill),
                y);
}

bool changes_nothing(const AxisTaps& taps, int64_t from) {
  for (int64_t i = 0; i < std::ssize(taps.sources); ++i) {
    if (taps.sources[i] != i / taps.taps) return false;
  }
  return taps.extent() == from;
}

/// At a ratio of 1, each mode moves all cells alike, so a few of them tell.
bool keeps_its_axis(AxisTaps open, Extent from) {
  const ResizedAxis& to = open.recipe->to;
  if (!same(to.extent, from) || (to.scale != 0 && to.scale != 1)) return false;
  open.make_tables(3, 3);
  return changes_nothing(open, 3);
}

/// `width` is the number of `T` in one element.
template <class T>
std::vector<T> resample(std::vector<AxisTaps> axes, std::vector<T> x, Shape shape, int64_t width) {
  for (size_t next = axes.size(); next-- > 0;) {
    AxisTaps& along = axes[next];
    if (along.recipe) along.make_tables(shape[along.axis], along.recipe->to.extent);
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

void AxisTaps::make_tables(int64_t from, int64_t to) {
  fill_tables(*this, static_cast<double>(from), {axis, to, recipe->to.scale}, recipe->options);
}

bool Resize::is_nearest() const { return std::ranges::all_of(axes, &AxisTaps::is_nearest); }

Types Resize::infer(const Values& inputs) const {
  require(is_nearest() || is_float(inputs[0].dtype()), "{} cannot be interpolated", inputs[0]);
  Extents shape = inputs[0].shape();
  for (const AxisTaps& along : axes)
    shape[along.axis] = along.recipe ? along.recipe->to.extent : Extent(along.extent());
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
  // The tables take long to make, so a result that cannot exist is refused before them.
  Shape shape = x.shape().seen();
  for (const ResizedAxis& to : axes)
    shape[x.axis(to.axis)] = std::max<int64_t>(to.extent.seen(), 0);
  require_memory(element_count(shape));
  Resize op;
  std::vector<bool> seen(x.rank());
  Ints borders(x.rank());
  for (const ResizedAxis& to : axes) {
    require(!seen[x.axis(to.axis)], "axis {} is resized twice", to.axis);
    seen[x.axis(to.axis)] = true;
    constexpr int64_t limit = int64_t{1} << 26;
    require(to.extent >= 0 && to.extent <= limit && x.extent(to.axis) <= limit &&
                (x.extent(to.axis) > 0 || to.extent == 0) &&
                std::isfinite(to.scale + to.start + to.end),
            "axis {} of {} cannot be resized to {}", to.axis, x, to.extent);
    if (std::optional<AxisTaps> open = open_taps(x, to, options)) {
      if (!keeps_its_axis(*open, x.extent(to.axis))) op.axes.push_back(std::move(*open));
      continue;
    }
    AxisTaps taps = make_taps(x, to, options);
    borders[taps.axis] = border_of(options);
    if (border_of(options) > 0 || !changes_nothing(taps, x.extent(to.axis)))
      op.axes.push_back(std::move(taps));
  }
  std::ranges::sort(op.axes, {}, &AxisTaps::axis);
  const Value source =
      border_of(options) > 0 ? pad(x, borders, borders, scalar_like(x, options.fill)) : x;
  Value y = op.axes.empty() ? x : emit(std::move(op), {source});
  if (options.coordinates != Coordinates::crop) return y;
  for (const ResizedAxis& to : axes) {
    y = fill_outside(y, static_cast<double>(x.extent(to.axis)), to, options);
  }
  return y;
}

}  // namespace fuselet
