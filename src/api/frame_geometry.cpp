#include "api/frame_geometry.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace fuselet {
namespace {

// With these limits, floats hold positions and strides, and int32 holds offsets.
constexpr int64_t longest_side = 1 << 20;
constexpr int64_t longest_stride = 1 << 24;
constexpr int64_t largest_plane = INT32_MAX - 16;

/// Where a region of a frame goes in a tensor. Each array has an entry for x and one for y.
struct RegionLayout {
  RegionLayout(const Frame& frame, const FrameFit& to) {
    const auto is_side = [](auto side) { return side > 0 && side <= longest_side; };
    require(
        is_side(frame.width) && is_side(frame.height) && is_side(to.width) && is_side(to.height),
        "a frame of {} x {} pixels, and its tensor of {} x {}, must have sides from 1 to {}",
        frame.width, frame.height, to.width, to.height, longest_side);
    require(to.fit <= Fit::letterbox, "there is no fit {}", static_cast<int>(to.fit));
    const FrameRegion region = frame.region.value_or(
        FrameRegion{0, 0, static_cast<float>(frame.width), static_cast<float>(frame.height)});
    require(is_side(region.width) && is_side(region.height) && std::isfinite(region.angle) &&
                std::abs(region.x) <= longest_side && std::abs(region.y) <= longest_side,
            "the region of {} x {} at ({}, {}) must be finite, not empty, and within {} pixels",
            region.width, region.height, region.x, region.y, longest_side);
    const std::array size{static_cast<double>(to.width), static_cast<double>(to.height)};
    const std::array<double, 2> sides{region.width, region.height};
    const auto [least, most] = std::minmax({size[0] / sides[0], size[1] / sides[1]});
    std::array<double, 2> steps{};
    for (const int axis : {0, 1}) {
      count[axis] = to.fit == Fit::letterbox ? std::max(std::nearbyint(sides[axis] * least), 1.0)
                                             : size[axis];
      first[axis] = std::floor((size[axis] - count[axis]) / 2);
      steps[axis] = to.fit == Fit::crop ? 1 / most : sides[axis] / count[axis];
    }
    if (region.mirrored) steps[0] = -steps[0];
    const double cos = std::cos(double{region.angle});
    const double sin = std::sin(double{region.angle});
    matrix = {{{cos * steps[0], -sin * steps[1], 0}, {sin * steps[0], cos * steps[1], 0}}};
    centre = {region.x + sides[0] / 2, region.y + sides[1] / 2};
    reach = {(std::abs(cos) * sides[0] + std::abs(sin) * sides[1]) / 2,
             (std::abs(sin) * sides[0] + std::abs(cos) * sides[1]) / 2};
    for (const int axis : {0, 1}) {
      auto& [a, b, c] = matrix[axis];
      c = centre[axis] - a * (first[0] + count[0] / 2) - b * (first[1] + count[1] / 2);
    }
  }

  /// The pixels of the tensor that are not bars.
  std::array<double, 2> first{};
  std::array<double, 2> count{};
  /// As that of `FrameTransform`.
  std::array<std::array<double, 3>, 2> matrix{};
  /// The upright rectangle around the region.
  std::array<double, 2> centre{};
  std::array<double, 2> reach{};
};

void set_positions(FrameGeometry& geometry, const Frame& frame, const FrameFit& fit) {
  const RegionLayout layout(frame, fit);
  const auto set = [](float* to, std::initializer_list<double> values) {
    for (const double value : values) *to++ = static_cast<float>(value);
  };
  for (const int axis : {0, 1}) {
    const auto [a, b, c] = layout.matrix[axis];
    const auto last = static_cast<double>((axis == 0 ? frame.width : frame.height) - 1);
    // A turn by a right angle leaves a rounding error, which must not add a pixel.
    const double reach = std::max(layout.reach[axis] - 1e-3, 0.0);
    const double low = std::clamp(std::floor(layout.centre[axis] - reach), 0.0, last);
    const double high = std::clamp(std::ceil(layout.centre[axis] + reach) - 1, low, last);
    const double step = std::hypot(a, b);
    const double radius = fit.antialias && step > 1.001 ? step : 1;
    set(geometry.position[axis], {a, b, c + (a + b - 1) / 2});
    set(geometry.content[axis], {layout.first[axis], layout.first[axis] + layout.count[axis] - 1});
    set(geometry.inside[axis], {-0.5, last + 0.5});
    set(geometry.window[axis], {low, high});
    set(&geometry.radius[axis], {radius});
    set(&geometry.slope[axis], {1 / radius});
  }
}

void set_colors(FrameGeometry& geometry, const Frame& frame) {
  require(frame.matrix <= ColorMatrix::bt709, "there is no colour matrix {}",
          static_cast<int>(frame.matrix));
  const bool is_601 = frame.matrix == ColorMatrix::bt601;
  // The shares of red and blue in luma.
  const float red = is_601 ? luma_of_red : 0.2126F;
  const float blue = is_601 ? luma_of_blue : 0.0722F;
  const float saturation = frame.is_full_range ? 2 : 2 * 255.0F / 224;
  geometry.black = frame.is_full_range ? 0 : 16;
  geometry.contrast = frame.is_full_range ? 1 : 255.0F / 219;
  geometry.red_v = saturation * (1 - red);
  geometry.blue_u = saturation * (1 - blue);
  geometry.green_u = -geometry.blue_u * blue / (1 - red - blue);
  geometry.green_v = -geometry.red_v * red / (1 - red - blue);
}

Packing packing_of(PixelFormat format) {
  using enum Packing;
  require(format <= PixelFormat::grey, "there is no pixel format {}", static_cast<int>(format));
  return std::array{two_planes,  two_planes, three_planes, yuyv, three_bytes,
                    three_bytes, four_bytes, four_bytes,   grey}[static_cast<size_t>(format)];
}

/// The bytes in a row of each plane, or 0 if there is no such plane.
std::array<int64_t, 3> row_bytes(Packing packing, int64_t width) {
  const int64_t half = (width + 1) / 2;
  // clang-format off
  switch (packing) {
    case Packing::grey: return {width};
    case Packing::three_bytes: return {3 * width};
    case Packing::four_bytes: return {4 * width};
    case Packing::yuyv: return {4 * half};
    case Packing::two_planes: return {width, 2 * half};
    default: return {width, half, half};
  }
  // clang-format on
}

void set_planes(PlacedFrame& placed, const Frame& frame, Packing packing) {
  const std::array lengths = row_bytes(packing, frame.width);
  FramePlane plane;
  for (int64_t index = 0, rows = 0; index < 3 && lengths[index] > 0; ++index) {
    const FramePlane& given = frame.planes[index];
    if (given.data != nullptr || given.buffer != nullptr) {
      plane = given;
      if (given.stride == 0) plane.stride = lengths[index];
    } else {
      require(index > 0, "the frame has no data");
      plane.offset += rows * plane.stride;
      if (packing == Packing::three_planes && index == 1) plane.stride /= 2;
      plane.stride = given.stride != 0 ? given.stride : std::max(plane.stride, lengths[index]);
    }
    rows = index == 0 ? frame.height : (frame.height + 1) / 2;
    require(plane.stride >= lengths[index] && plane.stride <= longest_stride,
            "the stride of the frame's plane {} is {}, but must be from {} to {} bytes", index,
            plane.stride, lengths[index], longest_stride);
    const int64_t bytes = (rows - 1) * plane.stride + lengths[index];
    require(bytes <= largest_plane, "the frame's plane {} has {} bytes, past the limit of 2 GiB",
            index, bytes);
    const auto* start = static_cast<const std::byte*>(plane.data);
    if (plane.buffer != nullptr) {
      start = plane.buffer->data();
      require(
          plane.offset >= 0 && plane.offset <= static_cast<int64_t>(plane.buffer->size()) - bytes,
          "the frame's plane {} has {} bytes from offset {}, but its buffer has only {}", index,
          bytes, plane.offset, plane.buffer->size());
    }
    placed.planes[index] = {start + plane.offset, static_cast<size_t>(bytes)};
    placed.geometry.strides[index] = static_cast<float>(plane.stride);
  }
}

}  // namespace

PlacedFrame place_frame(const Frame& frame, const FrameFit& fit) {
  PlacedFrame placed;
  const Packing packing = packing_of(frame.format);
  const bool is_swapped = frame.format == PixelFormat::nv21 || frame.format == PixelFormat::bgr ||
                          frame.format == PixelFormat::bgra;
  placed.geometry.packing = static_cast<float>(packing);
  placed.geometry.swapped = is_swapped ? 1 : 0;
  set_positions(placed.geometry, frame, fit);
  set_colors(placed.geometry, frame);
  set_planes(placed, frame, packing);
  return placed;
}

FrameTransform frame_transform(const Frame& frame, int64_t height, int64_t width, Fit fit) {
  const RegionLayout layout(frame, {height, width, fit});
  FrameTransform transform;
  for (size_t i = 0; i < transform.matrix.size(); ++i)
    transform.matrix[i] = static_cast<float>(layout.matrix[i / 3][i % 3]);
  return transform;
}

}  // namespace fuselet
