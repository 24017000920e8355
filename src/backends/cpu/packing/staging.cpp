#include "backends/cpu/packing/staging.h"

#include <algorithm>
#include <cstring>

namespace fuselet::cpu {

Staging::Staging(const std::array<WindowAxis, 3>& window, int64_t channels, int64_t element_size)
    : channels_(channels), pixel_bytes_(channels * element_size) {
  const auto& [deep, high, wide] = window;
  const bool joined = wide.dilation == 1;
  stretch_length_ = joined ? wide.size * channels : channels;
  stretches_.resize(deep.size * high.size * (joined ? 1 : wide.size));
}

void Staging::schedule(const Geometry& geometry, int64_t pixels, int64_t budget) {
  const std::array before{rows_, columns_, row_bytes_, int64_t{rows_by_tap_}};
  geometry_ = geometry;
  const auto& [deep, high, wide] = geometry.window;
  const int64_t width = geometry.output[Geometry::width];
  if (wide.size == 1) column_step_ = wide.stride;
  const auto fits = [&](int64_t rows, int64_t columns) {
    rows_by_tap_ = high.size * rows < (rows - 1) * high.stride + high.span();
    return static_cast<double>(deep.size * staged_rows(rows)) *
               static_cast<double>(staged_columns(columns)) * static_cast<double>(pixel_bytes_) <=
           static_cast<double>(budget);
  };
  // A few rows at least, or most of what is staged would be their overlap.
  const int64_t least_rows = high.size > high.stride ? 2 * high.size : 1;
  rows_ =
      std::min(geometry.output[Geometry::height], std::max(ceil_div(pixels, width), least_rows));
  columns_ = rows_ > 1 ? width : std::min(width, 2 * pixels);
  while (rows_ > 1 && !fits(rows_, columns_)) rows_ = rows_ * 3 / 4;
  while (!fits(rows_, columns_) && columns_ > 48) columns_ = columns_ * 3 / 4;

  row_bytes_ = checked_mul(staged_columns(columns_), pixel_bytes_);
  plane_bytes_ = checked_mul(staged_rows(rows_), row_bytes_);
  require_memory(checked_mul(deep.size, plane_bytes_));
  if (before == std::array{rows_, columns_, row_bytes_, int64_t{rows_by_tap_}}) return;
  stretches_.clear();
  offsets_.clear();
  // Enough for all narrower images too.
  offsets_.reserve(std::max(rows_ * columns_, std::min(2 * pixels, geometry.output_pixels())));
  const bool joined = wide.dilation == 1;
  for (int64_t z = 0; z < deep.size; ++z) {
    for (int64_t y = 0; y < high.size; ++y) {
      for (int64_t x = 0; x < (joined ? 1 : wide.size); ++x) {
        stretches_.push_back(z * plane_bytes_ +
                             y * (rows_by_tap_ ? rows_ : high.dilation) * row_bytes_ +
                             x * wide.dilation * pixel_bytes_);
      }
    }
  }
  for (int64_t y = 0; y < rows_; ++y) {
    for (int64_t x = 0; x < columns_; ++x) {
      offsets_.push_back(y * (rows_by_tap_ ? 1 : high.stride) * row_bytes_ +
                         x * (wide.stride / column_step_) * pixel_bytes_);
    }
  }
}

int64_t Staging::staged_rows(int64_t rows) const {
  const WindowAxis& high = geometry_.window[Geometry::height];
  return rows_by_tap_ ? high.size * rows
                      : high.source(rows - 1, high.size - 1) + high.pad_before + 1;
}

int64_t Staging::staged_columns(int64_t columns) const {
  const WindowAxis& wide = geometry_.window[Geometry::width];
  return wide.size == 1 ? columns : wide.source(columns - 1, wide.size - 1) + wide.pad_before + 1;
}

// The last stretch is read up to a whole word.
int64_t Staging::bytes() const { return geometry_.window[Geometry::depth].size * plane_bytes_ + 4; }

Staging::Block Staging::block(int64_t first, int64_t last) const {
  const int64_t width = geometry_.output[Geometry::width];
  const Geometry::Row row = geometry_.row(first / width);
  const int64_t x = first % width;
  const auto share = [](int64_t left, int64_t most) {
    return ceil_div(left, ceil_div(left, most));
  };
  if (rows_ == 1 || x + last - first <= width) {
    const int64_t columns = share(std::min(width - x, last - first), columns_);
    return {first, columns, row, 1, x, columns, offsets_.data()};
  }
  const int64_t rows =
      share(std::min(geometry_.output[Geometry::height] - row.y, ceil_div(x + last - first, width)),
            rows_);
  return {
      first, std::min(rows * width - x, last - first), row, rows, 0, width, offsets_.data() + x};
}

void Staging::stage(const Block& block, const Image& input, const Filters& filters,
                    const kernels::ByteFormat& format, const kernels::Kernels& kernels,
                    std::byte* to) const {
  const auto& [deep, high, wide] = geometry_.window;
  const auto fill = [&](std::byte* at, int64_t pixels) {
    if (pixels == 0) return;
    if (filters.element_size() == 2) {
      std::fill_n(reinterpret_cast<int16_t*>(at), pixels * channels_,
                  static_cast<int16_t>(format.zero_point));
    } else {
      std::memset(at, format.zero_point, pixels * pixel_bytes_);
    }
  };
  const int64_t columns = staged_columns(block.columns);
  const int64_t source = wide.source(block.left, 0);
  const auto first_from = [&](int64_t x) {
    return std::min(columns, ceil_div(std::max<int64_t>(x - source, 0), column_step_));
  };
  const int64_t first = first_from(0);
  const int64_t count = first_from(geometry_.input[Geometry::width]) - first;

  const auto stage_row = [&](int64_t z, int64_t y, std::byte* at) {
    if (z < 0 || z >= geometry_.input[Geometry::depth] || y < 0 ||
        y >= geometry_.input[Geometry::height] || count == 0) {
      return fill(at, columns);
    }
    fill(at, first);
    fill(at + (first + count) * pixel_bytes_, columns - first - count);
    kernels::Rows rows{
        input.at(geometry_.input_pixel(block.row.image, z, y) + source + first * column_step_),
        input.stride * column_step_,
        at + first * pixel_bytes_,
        pixel_bytes_,
        count,
        channels_};
    if (filters.converts_input()) return filters.kernels().stage(rows, format.flip);
    rows.count = pixel_bytes_;
    kernels.copy(rows);
  };
  for (int64_t tap = 0; tap < deep.size; ++tap, to += plane_bytes_) {
    const int64_t z = deep.source(block.row.z, tap);
    for (int64_t i = 0; i < staged_rows(block.rows); ++i) {
      if (rows_by_tap_) {
        stage_row(z, high.source(block.row.y + i % block.rows, i / block.rows),
                  to + (i / block.rows * rows_ + i % block.rows) * row_bytes_);
      } else {
        stage_row(z, high.source(block.row.y, 0) + i, to + i * row_bytes_);
      }
    }
  }
}

}  // namespace fuselet::cpu
