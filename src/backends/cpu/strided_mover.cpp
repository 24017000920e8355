#include "backends/cpu/strided_mover.h"

#include "backends/cpu/parallel.h"
#include "base/odometer.h"

namespace fuselet::cpu {

StridedMover::StridedMover(const kernels::Kernels& kernels, Shape extents, Ints from, Ints to,
                           int64_t size)
    : kernel_(kernels.copy), cycles_(cycles_to_move(element_count(extents) * size)) {
  std::vector<Ints> strides{std::move(from), std::move(to)};
  merge_axes(extents, strides, 2);
  std::vector<Axis> axes;
  for (size_t i = 0; i < extents.size(); ++i)
    axes.push_back({extents[i], strides[0][i] * size, strides[1][i] * size});
  const auto take = [&](auto position) {
    const Axis axis = *position;
    axes.erase(position);
    return axis;
  };

  const auto dense_source = std::ranges::find(axes, size, &Axis::from);
  if (axes.back().from == size && axes.back().to == size) {
    columns_ = {take(axes.end() - 1).extent * size, 1, 1};
  } else if (dense_source != axes.end() && axes.back().to == size && (size == 1 || size == 4)) {
    transposes_ = true;
    kernel_ = size == 1 ? kernels.transpose_bytes : kernels.transpose_words;
    columns_ = take(dense_source);
  } else {
    columns_ = {size, 1, 1};
  }
  // Rows are copied along the innermost axis, unless that is too short to be worth a call.
  auto along = axes.end() - 1;
  if (!transposes_ && along->extent < 8 && along != axes.begin() &&
      (along - 1)->extent > along->extent)
    --along;
  rows_ = take(along);
  if (columns_.extent < 16) cycles_ *= 4;
  for (const Axis& axis : axes) {
    outer_.push_back(axis.extent);
    outer_from_.push_back(axis.from);
    outer_to_.push_back(axis.to);
  }
}

void StridedMover::run(const StepContext& context, const std::byte* from, std::byte* to) const {
  const bool by_columns = columns_.extent > rows_.extent && (transposes_ || rows_.extent == 1);
  const Axis& cut = by_columns ? columns_ : rows_;
  const int64_t granule = by_columns || transposes_ ? 64 : 1;
  const int64_t granules = ceil_div(cut.extent, granule);
  for_ranges(
      context, product(outer_, 0, outer_.size()) * granules, 1, cycles_,
      [&](int64_t first, int64_t last, int /*thread*/) {
        for_row_parts(first, last, granules, [&](int64_t matrix, int64_t begin, int64_t end) {
          const int64_t start = begin * granule;
          const int64_t count = std::min(end * granule, cut.extent) - start;
          kernel_({from + offset_at(matrix, outer_, outer_from_) + start * cut.from, rows_.from,
                   to + offset_at(matrix, outer_, outer_to_) + start * cut.to,
                   transposes_ ? columns_.to : rows_.to, by_columns ? rows_.extent : count,
                   by_columns ? count : columns_.extent});
        });
      });
}

}  // namespace fuselet::cpu
