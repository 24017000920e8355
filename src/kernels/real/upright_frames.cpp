// Samples a region that is not turned. All rows then share their columns' taps, which are worked
// out once, and a row of the frame is resampled only once for all the rows of the tensor that read
// it.
#include "kernels/frame_pixels.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// The most columns that are sampled from top to bottom before the next. Their taps and lines stay
/// in the first-level cache.
constexpr Index strip_columns = 384;
constexpr Index quarters = lanes / 4;
/// Without them, as on SSE2, windows gain nothing.
constexpr bool has_byte_shuffles = vector_bytes > 16 || FUSELET_BY_LANE != 0;

/// For a vector of the tensor's columns.
struct ColumnTaps {
  I32 column;
  F32 weights[2];
  I32 is_shown;
  /// Each four lanes find all their samples of a plane within 16 bytes of a row, from this offset.
  std::int32_t windows[3][quarters];
  /// For each tap and each part of its colour: the shuffle that makes words of those samples.
  U8 picks[2][3];
};

constexpr int planes_of(Packing packing) {
  return packing == Packing::three_planes ? 3 : (packing == Packing::two_planes ? 2 : 1);
}

/// Where red, green and blue, or Y, U and V, lie in their rows.
template <Packing packing>
FUSELET_INLINE I32 sample_offsets(I32 x, int part, bool is_swapped) {
  if (packing == Packing::grey) return x;
  if (packing <= Packing::four_bytes)
    return x * (packing == Packing::three_bytes ? 3 : 4) + (is_swapped ? 2 - part : part);
  if (packing == Packing::yuyv) return part == 0 ? x * 2 : (x >> 1) * 4 + (2 * part - 1);
  if (part == 0) return x;
  return packing == Packing::three_planes ? x >> 1 : (x & ~1) + (is_swapped ? 2 - part : part - 1);
}

template <Packing packing>
class UprightStrip {
 public:
  UprightStrip(const FrameRows& rows, Index column, Index count)
      : rows_(rows),
        frame_(*rows.frame),
        column_(column),
        count_(count),
        vectors_((count + lanes - 1) / lanes) {
    for (Index i = 0; i < vectors_; ++i) {
      ColumnTaps& taps = taps_[i];
      const F32 columns = to_float(lane_numbers()) + static_cast<float>(column + i * lanes);
      const F32 position = frame_.position[0][0] * columns + frame_.position[0][2];
      const F32 x = within_window(frame_, 0, position);
      taps.column = truncated(x);
      taps.weights[0] = 1 - (x - to_float(taps.column));
      taps.weights[1] = 1 - (to_float(taps.column) + 1 - x);
      taps.is_shown = (columns >= frame_.content[0][0]) & (columns <= frame_.content[0][1]) &
                      (position >= frame_.inside[0][0]) & (position <= frame_.inside[0][1]);
      has_bars_ |= any_lane(~taps.is_shown & (columns < static_cast<float>(column + count)));
      has_two_taps_ |= any_lane(taps.weights[1] != 0);
      fits_windows_ = has_byte_shuffles && fits_windows_ && find_windows(taps);
    }
  }

  void sample(Index row) {
    const auto own = static_cast<float>(row);
    const float position = frame_.position[1][1] * own + frame_.position[1][2];
    const float* fill = rows_.target->fill;
    const Colors bar{splat(fill[0]), splat(fill[1]), splat(fill[2])};
    const Colors* result = blended_;
    if (own < frame_.content[1][0] || own > frame_.content[1][1] ||
        position < frame_.inside[1][0] || position > frame_.inside[1][1]) {
      for (Index i = 0; i < vectors_; ++i) blended_[i] = bar;
    } else {
      result = interpolate(position);
      for (Index i = 0; has_bars_ && i < vectors_; ++i) {
        repeat<3>([&](auto c) FUSELET_LAMBDA {
          blended_[i].part[c] = taps_[i].is_shown ? result[i].part[c] : bar.part[c];
        });
      }
      if (has_bars_) result = blended_;
    }
    store_pixels(rows_, result, row * rows_.target->width + column_, count_);
  }

 private:
  static constexpr int planes = planes_of(packing);

  /// Returns whether the samples fit their windows.
  bool find_windows(ColumnTaps& taps) const {
    const I32 next = lesser(taps.column + 1, splat(static_cast<std::int32_t>(frame_.window[0][1])));
    I32 offsets[2][3];
    I32 least[3] = {splat(INT32_MAX), splat(INT32_MAX), splat(INT32_MAX)};
    for (int part = 0; part < 3; ++part) {
      offsets[0][part] = sample_offsets<packing>(taps.column, part, frame_.swapped != 0);
      offsets[1][part] = sample_offsets<packing>(next, part, frame_.swapped != 0);
      I32& of_plane = least[lesser(part, planes - 1)];
      of_plane = lesser(of_plane, offsets[0][part]);
    }
    for (int plane = 0; plane < planes; ++plane) {
      const auto row_bytes =
          static_cast<std::int32_t>((rows_.plane_bytes[plane] - 1) % stride(plane) + 1);
      if (row_bytes < 16) return false;
      I32& start = least[plane];
      start = lesser(start, shuffle<lanes, [](int i) { return i ^ 3; }>(start, start));
      start = lesser(lesser(start, shuffle<lanes, [](int i) { return i ^ 1; }>(start, start)),
                     splat(row_bytes - 16));
      for (int i = 0; i < quarters; ++i) taps.windows[plane][i] = start[4 * i];
    }
    I32 is_beyond{};
    for (int i = 0; i < 6; ++i) {
      const I32 pick = offsets[i / 3][i % 3] - least[lesser(i % 3, planes - 1)];
      is_beyond |= pick > 15;
      // An index with its top bit set gives a byte of 0.
      taps.picks[i / 3][i % 3] = bits<U8>(pick | ~255);
    }
    return !any_lane(is_beyond);
  }

  [[nodiscard]] Index stride(int plane) const { return static_cast<Index>(frame_.strides[plane]); }
  [[nodiscard]] const Byte* row_of(int plane, Index y) const {
    return rows_.planes[plane] + (plane == 0 ? y : y / 2) * stride(plane);
  }

  template <int count>
  FUSELET_INLINE static auto load_windows(const Byte* row, const std::int32_t* offsets) {
    if constexpr (count == 1) {
      return load<Vector<std::int32_t, 16>>(row + offsets[0]);
    } else {
      return shuffle<count * 4, [](int lane) { return lane; }>(
          load_windows<count / 2>(row, offsets), load_windows<count / 2>(row, offsets + count / 2));
    }
  }

  template <int tap_count>
  void resample_windows(Index y, Index upcoming, Colors* __restrict line) const {
    const FrameGeometry frame = frame_;
    const Byte* rows[3] = {};
    const Byte* later[3] = {};
    repeat<planes>([&](auto plane) FUSELET_LAMBDA {
      rows[plane] = row_of(plane, y);
      later[plane] = row_of(plane, upcoming);
    });
    for (const ColumnTaps* taps = taps_; taps < taps_ + vectors_; ++taps, ++line) {
      U8 windows[3] = {};
      repeat<planes>([&](auto plane) FUSELET_LAMBDA {
        windows[plane] = bits<U8>(load_windows<quarters>(rows[plane], taps->windows[plane]));
        __builtin_prefetch(later[plane] + taps->windows[plane][0]);
      });
      Colors sum{};
      repeat<tap_count>([&](auto tap) FUSELET_LAMBDA {
        Colors color{};
        repeat<3>([&](auto part) FUSELET_LAMBDA {
          const U8 picks = taps->picks[tap][packing == Packing::grey ? 0 : int{part}];
          color.part[part] = to_float(
              bits<I32>(V::permute_sixteens(windows[lesser<int>(part, planes - 1)], picks)));
        });
        if (packing >= Packing::yuyv)
          color = converted(frame, color.part[0], color.part[1], color.part[2]);
        repeat<3>([&](auto c) FUSELET_LAMBDA {
          const F32 term = color.part[c] * taps->weights[tap];
          sum.part[c] = tap == 0 ? term : sum.part[c] + term;
        });
      });
      *line = sum;
    }
  }

  void resample_lanes(Index y, Index upcoming, Colors* __restrict line) const {
    const FrameReader<packing> reader(rows_, is_near_end(rows_, static_cast<float>(y)));
    const Byte* const later = row_of(0, upcoming);
    const Index red = packing <= Packing::four_bytes && frame_.swapped != 0 ? 2 : 0;
    for (const ColumnTaps* taps = taps_; taps < taps_ + vectors_; ++taps, ++line) {
      const ColorPair pair = reader.pair(taps->column, splat(static_cast<std::int32_t>(y)));
      repeat<quarters>([&](auto i) FUSELET_LAMBDA {
        __builtin_prefetch(later + sample_offsets<packing>(taps->column, 0, false)[4 * i]);
      });
      repeat<3>([&](auto c) FUSELET_LAMBDA {
        line->part[c == 1 ? 1 : c ^ red] =
            pair.left.part[c] * taps->weights[0] + pair.right.part[c] * taps->weights[1];
      });
    }
  }

  /// Row `y` of the frame, resampled. The row that takes its place next is fetched meanwhile.
  const Colors* line_at(Index y) {
    Colors* const line = lines_[y % 2];
    if (held_[y % 2] == y) return line;
    held_[y % 2] = y;
    const auto upcoming = static_cast<Index>(lesser(
        static_cast<float>(y) + greater(frame_.position[1][1] + 0.5F, 2.0F), frame_.window[1][1]));
    if (has_byte_shuffles && fits_windows_) {
      has_two_taps_ ? resample_windows<2>(y, upcoming, line)
                    : resample_windows<1>(y, upcoming, line);
    } else {
      resample_lanes(y, upcoming, line);
    }
    return line;
  }

  const Colors* interpolate(float position) {
    const float y = lesser(greater(position, frame_.window[1][0]), frame_.window[1][1]);
    const auto row = static_cast<Index>(y);
    const Colors* const upper = line_at(row);
    if (y == static_cast<float>(row)) return upper;
    const Colors* const lower = line_at(row + 1);
    const float top = 1 - (y - static_cast<float>(row));
    const float bottom = 1 - (static_cast<float>(row) + 1 - y);
    for (Index i = 0; i < vectors_; ++i)
      repeat<3>([&](auto c) FUSELET_LAMBDA {
        blended_[i].part[c] = upper[i].part[c] * top + lower[i].part[c] * bottom;
      });
    return blended_;
  }

  const FrameRows& rows_;
  const FrameGeometry& frame_;
  const Index column_;
  const Index count_;
  const Index vectors_;
  bool has_bars_ = false;
  /// False where the columns fall exactly on the frame's, as they do at its own size.
  bool has_two_taps_ = false;
  bool fits_windows_ = has_byte_shuffles;
  /// The even and the odd row of the frame that `lines_` hold.
  Index held_[2] = {-1, -1};
  ColumnTaps taps_[strip_columns / lanes];
  Colors lines_[2][strip_columns / lanes];
  Colors blended_[strip_columns / lanes];
};

template <Packing packing>
[[gnu::noinline]] void sample_strip(const FrameRows& rows, Index column, Index count) {
  UprightStrip<packing> strip(rows, column, count);
  for (Index row = rows.first; row < rows.last; ++row) strip.sample(row);
}

}  // namespace

void sample_upright_frame(const FrameRows& rows) {
  const Index width = rows.target->width;
  const Index strips = (width + strip_columns - 1) / strip_columns;
  // Each strip has whole cache lines of floats.
  const Index each = ((width + strips - 1) / strips + 15) / 16 * 16;
  for (Index column = 0; column < width; column += each) {
    with_packing(*rows.frame, [&](auto packing) FUSELET_LAMBDA {
      sample_strip<static_cast<Packing>(int{packing})>(rows, column, lesser(each, width - column));
    });
  }
}

}  // namespace fuselet::kernels::FUSELET_TIER
