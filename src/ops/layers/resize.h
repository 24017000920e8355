// Resampling along any axes. Every mode comes down to a table of sources and weights per axis.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// `area` averages the cells that an output covers, whatever the `Coordinates`.
enum class Interpolation : uint8_t { nearest, linear, cubic, area };

inline constexpr double usual_cubic_coefficient = -0.75;

/// Keys' cubic kernel, at distances from 0 to 1 and from 1 to 2.
template <class Real>
Real cubic_near(Real distance, double a) {
  return (distance * (a + 2) - (a + 3)) * distance * distance + 1;
}
template <class Real>
Real cubic_far(Real distance, double a) {
  return (((distance - 5) * distance + 8) * distance - 4) * a;
}

/// Where output index i samples the input.
enum class Coordinates : uint8_t {
  half_pixel,          ///< (i + 0.5) / scale - 0.5
  pytorch_half_pixel,  ///< The same, but 0 if the output has one cell.
  half_pixel_corner,   ///< (i + 0.5) / scale
  asymmetric,          ///< i / scale
  align_corners,       ///< The first and last cells coincide.
  shifted_corners,     ///< `align_corners`, at i + 0.5.
  half_pixel_centred,  ///< `half_pixel`, shifted so that the centres of both tensors coincide.
  crop,                ///< `align_corners`, from the axis's `start` to its `end`.
};

enum class NearestRounding : uint8_t { half_down, half_up, down, up };

struct ResizeOptions {
  Interpolation interpolation = Interpolation::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  NearestRounding rounding = NearestRounding::half_down;
  /// Multiplies by the ratio of the extents in float32, as TensorFlow does, instead of exactly.
  /// That moves some coordinates across a tie, and so decides which cell is the nearest.
  bool float32_ratio = false;
  double cubic_coefficient = usual_cubic_coefficient;
  /// Widens the kernel where an axis shrinks, so that every cell counts.
  bool antialias = false;
  /// Gives cells beyond the border no weight, instead of repeating the border.
  bool excludes_outside = false;
  /// Has a linear or cubic kernel meet `fill` beyond the border.
  bool has_border = false;
  /// Also what `Coordinates::crop` gives there.
  double fill = 0;
};

struct ResizedAxis {
  int64_t axis = 0;
  Extent extent = 0;
  /// 0 stands for the exact ratio of the extents.
  double scale = 0;
  /// For `Coordinates::crop`: 0 is the first cell, and 1 the last.
  double start = 0;
  double end = 1;
};

/// Output index i along `axis` reads `taps` entries of the two tables, from entry i * taps.
struct AxisTaps {
  int axis = 0;
  int64_t taps = 1;
  std::vector<int32_t> sources{};
  /// Empty where the one tap is a plain copy.
  std::vector<float> weights{};

  /// Along an open extent, there are no tables until `make_tables` has the input's extent.
  struct Recipe {
    ResizedAxis to{};
    ResizeOptions options{};
  };
  std::optional<Recipe> recipe{};

  [[nodiscard]] int64_t extent() const { return std::ssize(sources) / taps; }
  [[nodiscard]] bool is_nearest() const { return taps == 1 && weights.empty(); }
  /// It allocates only if the tables grow.
  void make_tables(int64_t from, int64_t to);
};

/// Resamples one axis after another, from the last entry to the first. In float32, each output is
/// its products added in order without FMA, so all backends give the same bits.
struct Resize {
  static constexpr std::string_view name = "Resize";
  std::vector<AxisTaps> axes{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;

  /// Whether it only copies, and so takes any element type.
  [[nodiscard]] bool is_nearest() const;
};

/// By default, samples beyond the border repeat it.
Value resize(Value x, const std::vector<ResizedAxis>& axes, const ResizeOptions& options);

}  // namespace fuselet
