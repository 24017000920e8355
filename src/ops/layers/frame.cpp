#include "ops/layers/frame.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace fuselet {
namespace {

using Color = std::array<float, 3>;

Color color_at(const FrameGeometry& frame, Inputs planes, int64_t x, int64_t y) {
  const auto sample = [&](int plane, int64_t row, int64_t offset) -> float {
    return planes[plane].as<uint8_t>()[row * static_cast<int64_t>(frame.strides[plane]) + offset];
  };
  const auto packing = static_cast<Packing>(frame.packing);
  const auto swap = static_cast<int64_t>(frame.swapped);
  if (packing == Packing::grey) return {sample(0, y, x), sample(0, y, x), sample(0, y, x)};
  if (packing == Packing::three_bytes || packing == Packing::four_bytes) {
    const int64_t at = x * (packing == Packing::three_bytes ? 3 : 4);
    return {sample(0, y, at + 2 * swap), sample(0, y, at + 1), sample(0, y, at + 2 - 2 * swap)};
  }
  const auto chroma = [&](int which) {
    if (packing == Packing::yuyv) return sample(0, y, x / 2 * 4 + 1 + int64_t{2} * which);
    if (packing == Packing::two_planes) return sample(1, y / 2, x / 2 * 2 + (which ^ swap));
    return sample(1 + which, y / 2, x / 2);
  };
  const float stored = sample(0, y, packing == Packing::yuyv ? 2 * x : x);
  const float luma = std::max(stored - frame.black, 0.0F) * frame.contrast;
  const float u = chroma(0) - 128;
  const float v = chroma(1) - 128;
  Color color{luma + v * frame.red_v, luma + (u * frame.green_u + v * frame.green_v),
              luma + u * frame.blue_u};
  for (float& part : color) part = std::clamp(part, 0.0F, 255.0F);
  return color;
}

/// The pixels of one axis that the filter covers.
struct FilterTaps {
  FilterTaps(const FrameGeometry& frame, int axis, float position) {
    const auto [low, high] = frame.window[axis];
    const float radius = frame.radius[axis];
    // Where the frame does not shrink, its edge repeats.
    if (radius == 1) position = std::clamp(position, low, high);
    first = static_cast<int64_t>(std::max(std::floor(position - radius) + 1, low));
    for (auto at = static_cast<float>(first); at <= high && at < position + radius + 1; ++at) {
      weights.push_back(std::max(1 - std::abs(at - position) * frame.slope[axis], 0.0F));
      total += weights.back();
    }
  }

  int64_t first = 0;
  std::vector<float> weights;
  float total = 0;
};

std::optional<Color> filtered(const FrameGeometry& frame, Inputs planes, float column, float row) {
  std::array<float, 2> at{};
  for (const int axis : {0, 1}) {
    const auto [a, b, c] = frame.position[axis];
    const float own = axis == 0 ? column : row;
    at[axis] = a * column + (b * row + c);
    if (own < frame.content[axis][0] || own > frame.content[axis][1] ||
        at[axis] < frame.inside[axis][0] || at[axis] > frame.inside[axis][1])
      return {};
  }
  const FilterTaps across(frame, 0, at[0]);
  const FilterTaps down(frame, 1, at[1]);
  Color sum{};
  for (int64_t y = down.first; const float row_weight : down.weights) {
    Color line{};
    for (int64_t x = across.first; const float weight : across.weights) {
      const Color color = color_at(frame, planes, x++, y);
      for (int c = 0; c < 3; ++c) line[c] += color[c] * weight;
    }
    for (int c = 0; c < 3; ++c) sum[c] += line[c] * row_weight;
    ++y;
  }
  if (frame.radius[0] == 1 && frame.radius[1] == 1) return sum;
  for (float& part : sum) part /= across.total * down.total;
  return sum;
}

}  // namespace

Types SampleFrame::infer(const Values& /*inputs*/) const {
  const int64_t channels = std::ssize(mean);
  return {
      {dtype, is_planar ? Shape{1, channels, height, width} : Shape{1, height, width, channels}}};
}

FrameTarget SampleFrame::target() const {
  const int flip = dtype == DataType::int8 ? 0x80 : 0;
  FrameTarget target{.height = height,
                     .width = width,
                     .channels = std::ssize(mean),
                     .is_planar = is_planar,
                     .is_bgr = is_bgr,
                     .to_bytes = dtype != DataType::float32,
                     .zero_point = zero_point + flip,
                     .flip = flip};
  std::ranges::copy(fill, target.fill);
  std::ranges::copy(mean, target.mean);
  std::ranges::copy(gain, target.gain);
  return target;
}

void SampleFrame::reference(Inputs inputs, Outputs outputs) const {
  FrameGeometry frame{};
  std::memcpy(&frame, inputs[0].data, sizeof frame);
  const FrameTarget to = target();
  for (int64_t row = 0, pixel = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column, ++pixel) {
      Color color =
          filtered(frame, inputs.subspan(1), static_cast<float>(column), static_cast<float>(row))
              .value_or(Color{fill[0], fill[1], fill[2]});
      if (to.channels == 1) {
        color[0] =
            color[1] + ((color[0] - color[1]) * luma_of_red + (color[2] - color[1]) * luma_of_blue);
      }
      for (int64_t c = 0; c < to.channels; ++c) {
        const float real = (color[is_bgr ? 2 - c : c] - mean[c]) * gain[c];
        const int64_t at = is_planar ? c * height * width + pixel : pixel * to.channels + c;
        if (to.to_bytes) {
          const float level = std::nearbyint(real) + static_cast<float>(to.zero_point);
          outputs[0].as<uint8_t>()[at] =
              static_cast<int>(std::clamp(level, 0.0F, 255.0F)) ^ to.flip;
        } else {
          outputs[0].as<float>()[at] = real;
        }
      }
    }
  }
}

}  // namespace fuselet
