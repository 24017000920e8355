// Reading a frame's pixels as RGB, for the kernels that sample frames.
#pragma once

#include "base/frame_sampling.h"
#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {

struct Colors {
  F32 part[3];
};

/// Two pixels that are neighbours in a row.
struct ColorPair {
  Colors left;
  Colors right;
};

FUSELET_INLINE F32 byte_of(I32 words, int which) {
  return to_float(bits<I32>(bits<U32>(words) >> (8 * which)) & 255);
}

FUSELET_INLINE I32 truncated(F32 x) { return __builtin_convertvector(x, I32); }

/// As `V::gather`, with 0 for the bytes that lie beyond the plane.
[[gnu::cold, gnu::noinline]] inline I32 words_within(const FrameRows& rows, int plane,
                                                     I32 offsets) {
  I32 result{};
  for (int lane = 0; lane < lanes; ++lane) {
    const Index left = rows.plane_bytes[plane] - offsets[lane];
    std::int32_t word = 0;
    if (left >= 4) word = load<std::int32_t>(rows.planes[plane] + offsets[lane]);
    if (left > 0 && left < 4) V::copy_few<4>(&word, rows.planes[plane] + offsets[lane], left);
    result[lane] = word;
  }
  return result;
}

FUSELET_INLINE Colors converted(const FrameGeometry& frame, F32 y, F32 u, F32 v) {
  const F32 luma = V::max(F32{}, y - frame.black) * frame.contrast;
  u -= 128;
  v -= 128;
  const auto bounded = [](F32 x) FUSELET_LAMBDA { return clamp(x, F32{}, splat(255.0F)); };
  return {bounded(luma + v * frame.red_v), bounded(luma + (u * frame.green_u + v * frame.green_v)),
          bounded(luma + u * frame.blue_u)};
}

template <Packing packing>
class FrameReader {
 public:
  /// A reader that `is_careful` reads nothing past a plane's end, which matters only near its last
  /// row.
  FUSELET_INLINE FrameReader(const FrameRows& rows, bool is_careful)
      : rows_(rows), frame_(*rows.frame), is_careful_(is_careful) {}

  /// The second pixel may lie beyond the row. Its colour then means nothing.
  [[nodiscard]] FUSELET_INLINE ColorPair pair(I32 x, I32 y) const {
    const I32 row = y * stride(0);
    if constexpr (packing == Packing::grey) {
      const I32 word = words(0, row + x);
      const F32 left = byte_of(word, 0);
      const F32 right = byte_of(word, 1);
      return {{left, left, left}, {right, right, right}};
    } else if constexpr (packing == Packing::three_bytes) {
      const auto [low, high] = word_pairs(row + x + x + x);
      return {{byte_of(low, 0), byte_of(low, 1), byte_of(low, 2)},
              {byte_of(low, 3), byte_of(high, 0), byte_of(high, 1)}};
    } else if constexpr (packing == Packing::four_bytes) {
      const auto [low, high] = word_pairs(row + x * 4);
      return {{byte_of(low, 0), byte_of(low, 1), byte_of(low, 2)},
              {byte_of(high, 0), byte_of(high, 1), byte_of(high, 2)}};
    } else if constexpr (packing == Packing::yuyv) {
      const auto [low, high] = word_pairs(row + (x >> 1) * 4);
      const I32 is_odd = (x & 1) != 0;
      const I32 next = is_odd ? high : low;
      return {
          converted(frame_, byte_of(is_odd ? low >> 16 : low, 0), byte_of(low, 1), byte_of(low, 3)),
          converted(frame_, byte_of(is_odd ? high : low >> 16, 0), byte_of(next, 1),
                    byte_of(next, 3))};
    } else {
      const I32 luma = words(0, row + x);
      const I32 is_odd = (x & 1) != 0;
      if constexpr (packing == Packing::two_planes) {
        const I32 word = words(1, (y >> 1) * stride(1) + (x & ~1));
        const I32 next = is_odd ? word >> 16 : word;
        const auto u = static_cast<int>(frame_.swapped);
        return {converted(frame_, byte_of(luma, 0), byte_of(word, u), byte_of(word, 1 - u)),
                converted(frame_, byte_of(luma, 1), byte_of(next, u), byte_of(next, 1 - u))};
      } else {
        const I32 u = words(1, (y >> 1) * stride(1) + (x >> 1));
        const I32 v = words(2, (y >> 1) * stride(2) + (x >> 1));
        return {converted(frame_, byte_of(luma, 0), byte_of(u, 0), byte_of(v, 0)),
                converted(frame_, byte_of(luma, 1), byte_of(is_odd ? u >> 8 : u, 0),
                          byte_of(is_odd ? v >> 8 : v, 0))};
      }
    }
  }

 private:
  [[nodiscard]] FUSELET_INLINE std::int32_t stride(int plane) const {
    return static_cast<std::int32_t>(frame_.strides[plane]);
  }

  [[nodiscard]] FUSELET_INLINE I32 words(int plane, I32 offsets) const {
    if (is_careful_) [[unlikely]]
      return words_within(rows_, plane, offsets);
    return V::gather(rows_.planes[plane], offsets);
  }

  [[nodiscard]] FUSELET_INLINE WordPairs word_pairs(I32 offsets) const {
    if (is_careful_) [[unlikely]]
      return {words_within(rows_, 0, offsets), words_within(rows_, 0, offsets + 4)};
    return V::gather_pairs(rows_.planes[0], offsets);
  }

  const FrameRows& rows_;
  const FrameGeometry& frame_;
  const bool is_careful_;
};

FUSELET_INLINE F32 within_window(const FrameGeometry& frame, int axis, F32 at) {
  return clamp(at, splat(frame.window[axis][0]), splat(frame.window[axis][1]));
}

/// Whether a filter that is centred in row `y` may read within eight bytes of a plane's end.
inline bool is_near_end(const FrameRows& rows, float y) {
  const FrameGeometry& frame = *rows.frame;
  const auto lowest = static_cast<Index>(
      lesser(greater(y, frame.window[1][0]) + 2 * frame.radius[1] + 1, frame.window[1][1]));
  bool is_near = false;
  for (int plane = 0; plane < 3; ++plane) {
    const auto stride = static_cast<Index>(frame.strides[plane]);
    is_near |= stride > 0 &&
               ((plane == 0 ? lowest : lowest / 2) + 1) * stride + 8 > rows.plane_bytes[plane];
  }
  return is_near;
}

/// Calls `body` with the frame's `Packing` as a `Number`.
template <class Body>
FUSELET_INLINE void with_packing(const FrameGeometry& frame, const Body& body) {
  repeat<6>([&](auto packing) FUSELET_LAMBDA {
    if (packing == static_cast<int>(frame.packing)) body(packing);
  });
}

/// Scales and stores `count` pixels, of which the first is number `pixel` of the tensor.
void store_pixels(const FrameRows& rows, const Colors* colors, Index pixel, Index count);

/// For a region that is neither turned nor antialiased.
void sample_upright_frame(const FrameRows& rows);

}  // namespace fuselet::kernels::FUSELET_TIER
