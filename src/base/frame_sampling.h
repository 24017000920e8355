// The operands of the conversion from a frame to a tensor, which all backends compute alike.
// Files that are compiled once per tier include this, so it must define no function.
#pragma once

#include <cstdint>

namespace fuselet {

/// How the samples of a pixel lie among a frame's planes.
enum class Packing : std::uint8_t { grey, three_bytes, four_bytes, yuyv, two_planes, three_planes };

/// What may differ from frame to frame. It travels as a tensor of floats, in which the whole
/// numbers are exact. Positions count pixels, with the centre of the first at 0.
struct FrameGeometry {
  /// A `Packing`.
  float packing;
  /// Whether the first and third sample of RGB, or U and V, have traded places.
  float swapped;
  float strides[3];
  /// For x and then y: where a pixel of the tensor lies in the frame, as a * column + (b * row +
  /// c).
  float position[2][3];
  /// For x and then y: the first and last pixel of the tensor that are not bars, the least and the
  /// greatest position within the frame, and the first and last pixel of it that may be read.
  float content[2][2];
  float inside[2][2];
  float window[2][2];
  /// For x and then y: the radius of the triangle filter, and its reciprocal.
  float radius[2];
  float slope[2];
  /// Luma is `max(Y - black, 0) * contrast`. With u and v less 128, red adds v * red_v to that,
  /// green adds u * green_u + v * green_v, and blue adds u * blue_u. Each is clamped to 0 to 255.
  float black;
  float contrast;
  float red_v;
  float green_u;
  float green_v;
  float blue_u;
};

/// What a plan fixes. Channel c of a pixel is `(its colour - mean[c]) * gain[c]`.
struct FrameTarget {
  std::int64_t height = 0;
  std::int64_t width = 0;
  /// 3, or 1 for BT.601's luma.
  std::int64_t channels = 3;
  bool is_planar = false;
  bool is_bgr = false;
  /// Red, green and blue.
  float fill[3] = {};
  float mean[3] = {};
  float gain[3] = {};
  /// Whether that is rounded, and then added to the zero point, to make an unsigned byte.
  bool to_bytes = false;
  int zero_point = 0;
  /// 0x80 turns that byte into a signed one.
  int flip = 0;
};

/// Luma is green, plus these shares of the differences of red and blue from it. So grey stays
/// exact.
inline constexpr float luma_of_red = 0.299F;
inline constexpr float luma_of_blue = 0.114F;

}  // namespace fuselet
