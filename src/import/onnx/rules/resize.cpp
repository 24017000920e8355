// Resize, and Upsample before it.

#include <algorithm>
#include <array>
#include <cmath>

#include "import/onnx/table.h"
#include "ops/layers/resize.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

using Targets = std::vector<ResizedAxis>;

enum class AspectRatio : uint8_t { stretch, not_larger, not_smaller };

bool is_shrunk(Value x, const ResizedAxis& to) { return to.extent < x.extent(to.axis); }

Interpolation interpolation_of(const Node& node) {
  return node.choice<Interpolation>("mode", {{"nearest", Interpolation::nearest},
                                             {"linear", Interpolation::linear},
                                             {"bilinear", Interpolation::linear},
                                             {"cubic", Interpolation::cubic}});
}

int64_t checked_extent(double extent) {
  require(extent <= max_elements, "the extent {} is too large", extent);
  return static_cast<int64_t>(extent);
}

Targets by_scales(Value x, const Ints& axes, const std::vector<double>& scales) {
  require(scales.size() == axes.size(), "there are {} scales for {} axes", scales.size(),
          axes.size());
  Targets targets;
  for (size_t i = 0; i < axes.size(); ++i) {
    require(scales[i] > 0, "the scale {} must be positive", scales[i]);
    // Float32 multiplies exactly by a whole scale and by one over a power of two, within its range.
    const Extent open = x.extent(axes[i]);
    int exponent = 0;
    if (!open.is_fixed() && scales[i] <= 64 && scales[i] >= 1.0 / 64 && open <= 1 << 18) {
      if (scales[i] == std::floor(scales[i])) {
        targets.push_back({axes[i], open * static_cast<int64_t>(scales[i])});
        continue;
      }
      if (scales[i] < 1 && std::frexp(scales[i], &exponent) == 0.5) {
        targets.push_back({axes[i], open / (2 << -exponent), scales[i]});
        continue;
      }
    }
    const auto from = static_cast<double>(open);
    // In float32, as ONNX infers it: 10 * 0.7 must give 7.
    const double length = static_cast<float>(from * scales[i]);
    const int64_t extent = checked_extent(length);
    targets.push_back({axes[i], extent, length == std::floor(length) ? 0 : scales[i]});
  }
  return targets;
}

Targets by_sizes(const Node& node, Value x, const Ints& axes, const Extents& sizes) {
  require(sizes.size() == axes.size(), "the sizes {} do not fit the axes {}", sizes, axes);
  element_count(sizes);
  const auto policy = node.choice<AspectRatio>("keep_aspect_ratio_policy",
                                               {{"stretch", AspectRatio::stretch},
                                                {"not_larger", AspectRatio::not_larger},
                                                {"not_smaller", AspectRatio::not_smaller}});
  Targets targets;
  for (size_t i = 0; i < axes.size(); ++i) targets.push_back({axes[i], sizes[i]});
  if (policy == AspectRatio::stretch || targets.empty()) return targets;
  const auto from = [&](const ResizedAxis& to) { return static_cast<double>(x.extent(to.axis)); };
  const auto ratio = [&](const ResizedAxis& to) {
    return static_cast<double>(to.extent) / from(to);
  };
  const auto [least, most] = std::ranges::minmax(targets, {}, ratio);
  const double scale = ratio(policy == AspectRatio::not_larger ? least : most);
  for (ResizedAxis& to : targets)
    to = {to.axis, checked_extent(std::round(from(to) * scale)), scale};
  return targets;
}

/// Integers are interpolated as floats, and rounded.
Value resize_any_type(Value x, const Targets& targets, const ResizeOptions& options) {
  if (!is_integer(x.dtype()) || options.interpolation == Interpolation::nearest) {
    return resize(x, targets, options);
  }
  const Value real = cast(x, size_of(x.dtype()) <= 2 ? DataType::float32 : DataType::float64);
  return cast(compute(ScalarOp::round, {resize(real, targets, options)}), x.dtype());
}

/// Before opset 11, the nearest cell is the one below where an axis grows, and above where it
/// shrinks.
Value upsample(const Node& node) {
  const Value x = node[0];
  Targets grown;
  Targets shrunk;
  for (const ResizedAxis& to :
       by_scales(x, all_axes(x.rank()), node[1] ? node[1].reals() : node.reals("scales"))) {
    (is_shrunk(x, to) ? shrunk : grown).push_back(to);
  }
  const auto options = [&](NearestRounding rounding) {
    return ResizeOptions{interpolation_of(node), Coordinates::asymmetric, rounding};
  };
  return resize_any_type(resize_any_type(x, shrunk, options(NearestRounding::up)), grown,
                         options(NearestRounding::down));
}

Value resize_rule(const Node& node) {
  if (node.opset() < 11) return upsample(node);
  const ResizeOptions options{
      .interpolation = interpolation_of(node),
      .coordinates =
          node.choice<Coordinates>("coordinate_transformation_mode",
                                   {{"half_pixel", Coordinates::half_pixel},
                                    {"pytorch_half_pixel", Coordinates::pytorch_half_pixel},
                                    {"tf_half_pixel_for_nn", Coordinates::half_pixel_corner},
                                    {"asymmetric", Coordinates::asymmetric},
                                    {"align_corners", Coordinates::align_corners},
                                    {"half_pixel_symmetric", Coordinates::half_pixel_centred},
                                    {"tf_crop_and_resize", Coordinates::crop}}),
      .rounding = node.choice<NearestRounding>("nearest_mode",
                                               {{"round_prefer_floor", NearestRounding::half_down},
                                                {"round_prefer_ceil", NearestRounding::half_up},
                                                {"floor", NearestRounding::down},
                                                {"ceil", NearestRounding::up}}),
      .cubic_coefficient = node.real("cubic_coeff_a", usual_cubic_coefficient),
      .antialias = node.flag("antialias"),
      .excludes_outside = node.flag("exclude_outside"),
      .fill = node.real("extrapolation_value", 0)};
  const Value x = node[0];
  const Ints axes = node.ints("axes", all_axes(x.rank()));
  const bool has_scales = node[2] && node[2].size() > 0;
  require(has_scales != (node[3] && node[3].size() > 0), "it needs either scales or sizes");
  // The specification applies the policy only to sizes, and the roi only to a crop.
  if (has_scales) node.ignore({"keep_aspect_ratio_policy"});
  if (options.coordinates != Coordinates::crop) node.ignore_input(1);
  Targets targets = has_scales ? by_scales(x, axes, node[2].reals())
                               : by_sizes(node, x, axes, node.list(3, "sizes"));
  if (options.coordinates == Coordinates::crop && node[1] && node[1].size() > 0) {
    const std::vector<double> bounds = node[1].reals();
    require(bounds.size() == 2 * axes.size(), "the roi {} must have {} elements", node[1],
            2 * axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      targets[i].start = bounds[i];
      targets[i].end = bounds[axes.size() + i];
    }
  }
  return resize_any_type(x, targets, options);
}

constexpr auto resize_table = std::to_array<Rule>({
    {"Resize", 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     resize_rule},
    {"Upsample", 2, "mode scales", upsample},
});

}  // namespace

Rules resize_rules() { return resize_table; }

}  // namespace fuselet::onnx
