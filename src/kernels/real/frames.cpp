// Samples a frame into a tensor, as `SampleFrame` defines it. Each lane follows one pixel of the
// tensor to its own place in the frame, so the region may be turned in any way.
#include "kernels/families.h"
#include "kernels/frame_pixels.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

template <class Reader>
FUSELET_INLINE Colors bilinear(const Reader& reader, const FrameGeometry& frame, F32 x, F32 y) {
  x = within_window(frame, 0, x);
  y = within_window(frame, 1, y);
  const I32 column = truncated(x);
  const I32 row = truncated(y);
  const F32 left = 1 - (x - to_float(column));
  const F32 right = 1 - (to_float(column) + 1 - x);
  const F32 top = 1 - (y - to_float(row));
  const F32 bottom = 1 - (to_float(row) + 1 - y);
  const auto line = [&](I32 at) FUSELET_LAMBDA {
    const ColorPair pair = reader.pair(column, at);
    Colors sum{};
    repeat<3>([&](auto c) FUSELET_LAMBDA {
      sum.part[c] = pair.left.part[c] * left + pair.right.part[c] * right;
    });
    return sum;
  };
  Colors sum = line(row);
  const Colors lower = line(lesser(row + 1, splat(static_cast<std::int32_t>(frame.window[1][1]))));
  repeat<3>([&](auto c)
                FUSELET_LAMBDA { sum.part[c] = sum.part[c] * top + lower.part[c] * bottom; });
  return sum;
}

/// The triangle filter along one axis, around each lane's position.
struct Triangle {
  FUSELET_INLINE Triangle(const FrameGeometry& frame, int axis, F32 position)
      : centre(frame.radius[axis] == 1 ? within_window(frame, axis, position) : position),
        last(frame.window[axis][1]),
        slope(frame.slope[axis]),
        taps(static_cast<int>(
            lesser(2 * frame.radius[axis] + 1, last - frame.window[axis][0] + 1))) {
    const F32 start = within_window(frame, axis, centre - frame.radius[axis]);
    const F32 below = to_float(truncated(start));
    first = centre - frame.radius[axis] < below ? below : V::min(splat(last), below + 1);
  }

  [[nodiscard]] FUSELET_INLINE F32 weight(F32 at) const {
    const F32 distance = V::max(at - centre, centre - at);
    return at <= last ? V::max(F32{}, 1 - distance * slope) : F32{};
  }
  [[nodiscard]] FUSELET_INLINE I32 pixel(F32 at) const {
    return truncated(V::min(splat(last), at));
  }

  F32 centre;
  F32 first{};
  float last;
  float slope;
  int taps;
};

template <class Reader>
FUSELET_INLINE Colors antialiased(const Reader& reader, const FrameGeometry& frame, F32 x, F32 y) {
  const Triangle across(frame, 0, x);
  const Triangle down(frame, 1, y);
  Colors sum{};
  F32 width{};
  F32 height{};
  for (int i = 0; i < down.taps; ++i) {
    const F32 row = down.first + static_cast<float>(i);
    Colors line{};
    width = F32{};
    for (int j = 0; j < across.taps; j += 2) {
      const F32 column = across.first + static_cast<float>(j);
      const F32 left = across.weight(column);
      const F32 right = across.weight(column + 1);
      const ColorPair pair = reader.pair(across.pixel(column), down.pixel(row));
      repeat<3>([&](auto c) FUSELET_LAMBDA {
        line.part[c] = (line.part[c] + pair.left.part[c] * left) + pair.right.part[c] * right;
      });
      width = (width + left) + right;
    }
    const F32 weight = down.weight(row);
    repeat<3>([&](auto c) FUSELET_LAMBDA { sum.part[c] += line.part[c] * weight; });
    height += weight;
  }
  repeat<3>([&](auto c) FUSELET_LAMBDA { sum.part[c] /= width * height; });
  return sum;
}

/// Vectors of pixels that are sampled before any of them is stored.
constexpr Index span_vectors = 16;

/// Samples `count` vectors of a row, from `column` on.
template <Packing packing, bool antialiases>
void sample_span(const FrameRows& rows, bool is_careful, Index row, Index column, Index count,
                 Colors* __restrict colors) {
  const FrameGeometry& frame = *rows.frame;
  const FrameReader<packing> reader(rows, is_careful);
  const auto start = [&](int axis) FUSELET_LAMBDA {
    return frame.position[axis][1] * static_cast<float>(row) + frame.position[axis][2];
  };
  const float start_x = start(0);
  const float start_y = start(1);
  F32 columns = to_float(lane_numbers() + static_cast<std::int32_t>(column));
  for (Index i = 0; i < count; ++i, columns += static_cast<float>(lanes)) {
    const F32 x = frame.position[0][0] * columns + start_x;
    const F32 y = frame.position[1][0] * columns + start_y;
    colors[i] = antialiases ? antialiased(reader, frame, x, y) : bilinear(reader, frame, x, y);
  }
}

/// Fills `colors` with the red, green and blue of `count` vectors of a row, from `column` on.
template <Packing packing>
void color_span(const FrameRows& rows, Index row, Index column, Index count, Colors* colors) {
  const FrameGeometry& frame = *rows.frame;
  const auto position = [&](int axis, auto columns) FUSELET_LAMBDA {
    const float* line = frame.position[axis];
    return line[0] * columns + (line[1] * static_cast<float>(row) + line[2]);
  };
  const auto shows = [&](auto columns) FUSELET_LAMBDA {
    const auto x = position(0, columns);
    const auto y = position(1, columns);
    return (columns >= frame.content[0][0]) & (columns <= frame.content[0][1]) &
           (x >= frame.inside[0][0]) & (x <= frame.inside[0][1]) & (y >= frame.inside[1][0]) &
           (y <= frame.inside[1][1]);
  };
  const auto first = static_cast<float>(column);
  const auto last = static_cast<float>(column + count * lanes - 1);
  const float* fill = rows.target->fill;
  const Colors bar{splat(fill[0]), splat(fill[1]), splat(fill[2])};
  if (static_cast<float>(row) < frame.content[1][0] ||
      static_cast<float>(row) > frame.content[1][1] || last < frame.content[0][0] ||
      first > frame.content[0][1]) {
    for (Index i = 0; i < count; ++i) colors[i] = bar;
    return;
  }
  const bool antialiases = frame.radius[0] > 1 || frame.radius[1] > 1;
  const bool is_careful = is_near_end(rows, greater(position(1, first), position(1, last)));
  (antialiases ? sample_span<packing, true> : sample_span<packing, false>)(rows, is_careful, row,
                                                                           column, count, colors);
  if (packing <= Packing::four_bytes && frame.swapped != 0) {
    for (Index i = 0; i < count; ++i)
      colors[i] = {colors[i].part[2], colors[i].part[1], colors[i].part[0]};
  }
  // What the tensor shows is convex, so two pixels that show the frame vouch for those between.
  if (shows(first) && shows(last)) return;
  for (Index i = 0; i < count; ++i) {
    const I32 is_shown = shows(to_float(lane_numbers()) + static_cast<float>(column + i * lanes));
    repeat<3>([&](auto c) FUSELET_LAMBDA {
      colors[i].part[c] = is_shown ? colors[i].part[c] : bar.part[c];
    });
  }
}

/// The three channels of each pixel in turn, where they came in a vector each.
FUSELET_INLINE Colors interleaved(const Colors& planes) {
  Colors mixed{};
  repeat<3>([&](auto vector) FUSELET_LAMBDA {
    constexpr int first = vector * lanes;
    const F32 two =
        shuffle<lanes, [](int i) { return (first + i) / 3 + ((first + i) % 3 == 1 ? lanes : 0); }>(
            planes.part[0], planes.part[1]);
    mixed.part[vector] =
        shuffle<lanes, [](int i) { return (first + i) % 3 == 2 ? (first + i) / 3 + lanes : i; }>(
            two, planes.part[2]);
  });
  return mixed;
}

template <int channels, bool is_planar, bool to_bytes>
void store_span(const FrameRows& rows, const Colors* colors, Index pixel, Index count) {
  const FrameTarget target = *rows.target;
  constexpr Index size = to_bytes ? 1 : 4;
  const Index plane = is_planar ? target.height * target.width : lanes;
  const Narrowing narrowing({.flip = target.flip, .zero_point = target.zero_point});
  Byte* const output = rows.output;
  for_vectors(count, [&](Index first, Index some) FUSELET_LAMBDA {
    const F32* color = colors[first / lanes].part;
    Colors real{};
    repeat<channels>([&](auto c) FUSELET_LAMBDA {
      const F32 x = channels == 1 ? color[1] + ((color[0] - color[1]) * luma_of_red +
                                                (color[2] - color[1]) * luma_of_blue)
                                  : color[target.is_bgr ? 2 - c : c];
      real.part[c] = (x - target.mean[c]) * target.gain[c];
    });
    if (!is_planar) real = interleaved(real);
    const auto level = [&](int c) FUSELET_LAMBDA {
      return V::round_to_int(clamp(real.part[c], splat(-256.0F), splat(256.0F)));
    };
    const U8 bytes = V::narrow(level(0), level(1), level(2), I32{}, narrowing);
    Byte* const to = output + (pixel + first) * (is_planar ? 1 : channels) * size;
    repeat<channels>([&](auto c) FUSELET_LAMBDA {
      const Index filled = is_planar ? some : greater<Index>(channels * some - c * lanes, 0);
      if (to_bytes) {
        store_bytes<c * lanes, lanes>(to + c * plane, bytes, filled);
      } else {
        store_words(to + c * plane * size, real.part[c], filled);
      }
    });
  });
}

template <bool to_bytes>
auto storing(const FrameTarget& target) {
  if (target.channels == 1) return store_span<1, true, to_bytes>;
  return target.is_planar ? store_span<3, true, to_bytes> : store_span<3, false, to_bytes>;
}

}  // namespace

void store_pixels(const FrameRows& rows, const Colors* colors, Index pixel, Index count) {
  (rows.target->to_bytes ? storing<true>(*rows.target) : storing<false>(*rows.target))(
      rows, colors, pixel, count);
}

void add_frames(Kernels& table) {
  table.sample_frame = [](const FrameRows& rows) {
    const FrameGeometry& frame = *rows.frame;
    if (frame.position[0][1] == 0 && frame.position[1][0] == 0 && frame.radius[0] == 1 &&
        frame.radius[1] == 1)
      return sample_upright_frame(rows);
    const Index width = rows.target->width;
    Colors colors[span_vectors];
    for (Index row = rows.first; row < rows.last; ++row) {
      for (Index column = 0; column < width; column += span_vectors * lanes) {
        const Index count = lesser(width - column, span_vectors * lanes);
        with_packing(frame, [&](auto packing) FUSELET_LAMBDA {
          color_span<static_cast<Packing>(int{packing})>(rows, row, column,
                                                         (count + lanes - 1) / lanes, colors);
        });
        store_pixels(rows, colors, row * width + column, count);
      }
    }
  };
}

}  // namespace fuselet::kernels::FUSELET_TIER
