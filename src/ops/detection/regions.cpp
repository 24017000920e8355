#include "ops/detection/regions.h"

#include <algorithm>
#include <cmath>

#include "base/function_ref.h"

namespace fuselet {
namespace {

constexpr int64_t most_samples = 1024;

Types pooled_type(const Values& inputs, const Bins& bins) {
  const Value x = inputs[0];
  require(is_float(x.dtype()) && x.rank() == 4 && x.extent(1) > 0 && x.extent(2) > 0,
          "{} must be images of floats", x);
  require(inputs[1].shape() == Extents{inputs[2].size(), 4},
          "the boxes {} must have 4 coordinates for each of {}", inputs[1], inputs[2]);
  require(bins.height > 0 && bins.width > 0, "a box cannot be cut into {} by {} bins", bins.height,
          bins.width);
  return {{x.dtype(), {inputs[2].size(), bins.height, bins.width, x.extent(3)}}};
}

template <class Op>
void pool_boxes(const Op& op, Inputs inputs, const MutableArray& output) {
  const Bins& bins = op.bins;
  const Shape& shape = inputs[0].shape();
  const int64_t channels = shape[3];
  const std::vector<double> x = inputs[0].read<double>();
  const std::vector<double> boxes = inputs[1].read<double>();
  const Ints images = inputs[2].read<int64_t>();
  std::vector<double> result(output.size());
  const auto pool_bin = [&](int64_t image, const Shares& rows, const Shares& columns, double* to) {
    bool replaces = true;
    for (const Share& row : rows) {
      for (const Share& column : columns) {
        const double* from =
            &x[((image * shape[1] + row.cell) * shape[2] + column.cell) * channels];
        for (int64_t c = 0; c < channels; ++c) {
          const double term = from[c] * row.weight * column.weight;
          const double joined = op.takes_maximum ? std::max(to[c], term) : to[c] + term;
          to[c] = replaces ? term : joined;
        }
        replaces = false;
      }
    }
  };
  double* to = result.data();
  for (int64_t box = 0; box < std::ssize(images); ++box) {
    require(images[box] >= 0 && images[box] < shape[0], "box {} is in image {} of a batch of {}",
            box, images[box], shape[0]);
    const std::span<const double, 4> corners(&boxes[4 * box], 4);
    Shares rows;
    Shares columns;
    for (int64_t row = 0; row < bins.height; ++row) {
      op.find_shares({box, corners, bins, 0, shape[1]}, row, rows);
      for (int64_t column = 0; column < bins.width; ++column, to += channels) {
        op.find_shares({box, corners, bins, 1, shape[2]}, column, columns);
        pool_bin(images[box], rows, columns, to);
      }
    }
  }
  output.write(result);
}

}  // namespace

BoxSide::BoxSide(int64_t index, std::span<const double, 4> box, const Bins& grid, int along,
                 int64_t cells)
    : axis(along),
      start(static_cast<float>(box[1 - along] * grid.scale)),
      end(static_cast<float>(box[3 - along] * grid.scale)),
      bins(along == 0 ? grid.height : grid.width),
      extent(cells) {
  for (const float at : {start, end})
    require(std::fabs(at) < 0x1p30F, "box {} has the coordinate {}", index, at);
}

int64_t most_shares(int64_t extent) { return 2 * (2 * extent + 8 + most_samples) + 1; }

Types RoiAlign::infer(const Values& inputs) const {
  for (const int64_t count : samples) {
    require(count >= 0 && count <= most_samples, "the sampling ratio {} must be from 0 to {}",
            count, most_samples);
  }
  return pooled_type(inputs, bins);
}

void RoiAlign::reference(Inputs inputs, Outputs outputs) const {
  pool_boxes(*this, inputs, outputs[0]);
}

void RoiAlign::find_shares(const BoxSide& span, int64_t bin, Shares& shares) const {
  const float length = half_pixel ? span.end - span.start : std::max(span.end - span.start, 1.0F);
  const double size = length / static_cast<float>(span.bins);
  const int64_t fixed = samples[span.axis];
  const double count = fixed > 0 ? static_cast<double>(fixed) : std::ceil(size);
  const double origin = span.start - (half_pixel ? 0.5 : 0) + static_cast<double>(bin) * size;
  const auto extent = static_cast<double>(span.extent);
  // Adaptive samples lie over half a cell apart, so only so many of them can meet the image.
  const double first =
      fixed > 0 || count < 1 ? 0 : std::max(std::floor((-2 - origin) * count / size), 0.0);
  const auto visited = static_cast<int64_t>(std::min(count - first, 2 * extent + 8 + most_samples));
  const double whole = takes_maximum ? 1 : 1 / count;
  shares.clear();
  bool misses = static_cast<double>(visited) < count;
  for (int64_t i = 0; i < visited; ++i) {
    const double at = origin + (first + static_cast<double>(i) + 0.5) * size / count;
    if (at < -1 || at > extent) {
      misses = true;
      continue;
    }
    const double inside = std::clamp(at, 0.0, extent - 1);
    const auto below = static_cast<int64_t>(inside);
    const double fraction = inside - static_cast<double>(below);
    shares.push_back({below, whole * (1 - fraction)});
    shares.push_back({std::min(below + 1, span.extent - 1), whole * fraction});
  }
  if (misses && takes_maximum) shares.push_back({0, 0});
}

Types RoiPool::infer(const Values& inputs) const { return pooled_type(inputs, bins); }

void RoiPool::reference(Inputs inputs, Outputs outputs) const {
  pool_boxes(*this, inputs, outputs[0]);
}

void RoiPool::find_shares(const BoxSide& span, int64_t bin, Shares& shares) {
  const float start = std::round(span.start);
  const float size =
      std::max(std::round(span.end) - start + 1, 1.0F) / static_cast<float>(span.bins);
  const auto cell = [&](float offset) {
    return std::clamp<int64_t>(static_cast<int64_t>(start + offset), 0, span.extent);
  };
  const int64_t end = cell(std::ceil(static_cast<float>(bin + 1) * size));
  shares.clear();
  for (int64_t at = cell(std::floor(static_cast<float>(bin) * size)); at < end; ++at) {
    shares.push_back({at, 1});
  }
}

}  // namespace fuselet
