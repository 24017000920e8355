#include "backends/cpu/steps/strided_mover.h"

#include "backends/cpu/parallel.h"
#include "base/odometer.h"

namespace fuselet::cpu {

StridedMover::StridedMover(const kernels::Kernels& kernels, Extents extents, Extents from,
                           Extents to, int64_t size)
    : kernel_(kernels.copy), bytes_(element_count(extents) * size) {
  std::vector<Extents> strides{std::move(from), std::move(to)};
  merge_axes(extents, strides, 2);
  std::vector<Axis<Extent>> axes;
  for (size_t i = 0; i < extents.size(); ++i)
    axes.push_back({extents[i], strides[0][i] * size, strides[1][i] * size});
  const auto take = [&](auto position) {
    const Axis<BoundExtent> axis{position->extent, position->from, position->to};
    axes.erase(position);
    return axis;
  };
  const auto dense_source =
      std::ranges::find_if(axes, [&](const Axis<Extent>& axis) { return same(axis.from, size); });
  const bool has_dense_target = same(axes.back().to, size);
  if (same(axes.back().from, size) && has_dense_target) {
    columns_ = {axes.back().extent * size, Extent(1), Extent(1)};
    axes.pop_back();
  } else if (dense_source != axes.end() && has_dense_target && (size == 1 || size == 4)) {
    transposes_ = true;
    kernel_ = size == 1 ? kernels.transpose_bytes : kernels.transpose_words;
    columns_ = take(dense_source);
  } else {
    columns_ = {Extent(size), Extent(1), Extent(1)};
  }
  // Rows are copied along the innermost axis, unless that is too short to be worth a call.
  auto along = axes.end() - 1;
  if (!transposes_ && along->extent.typical() < 8 && along != axes.begin() &&
      (along - 1)->extent.typical() > along->extent.typical())
    --along;
  rows_ = take(along);
  const auto list = [&](Extent Axis<Extent>::* member) {
    Extents all;
    for (const Axis<Extent>& axis : axes) all.push_back(axis.*member);
    return all;
  };
  outer_ = list(&Axis<Extent>::extent);
  outer_from_ = list(&Axis<Extent>::from);
  outer_to_ = list(&Axis<Extent>::to);
}

void StridedMover::bind(const Binding& binding) {
  bind_all(binding, outer_, outer_from_, outer_to_, bytes_);
  for (auto* axis : {&rows_, &columns_}) bind_all(binding, axis->extent, axis->from, axis->to);
  cycles_ = cycles_to_move(bytes_) * (columns_.extent < 16 ? 4 : 1);
}

void StridedMover::run(const StepContext& context, const std::byte* from, std::byte* to) const {
  const bool by_columns = columns_.extent > rows_.extent && (transposes_ || rows_.extent == 1);
  const Axis<BoundExtent>& cut = by_columns ? columns_ : rows_;
  const int64_t granule = by_columns || transposes_ ? 64 : 1;
  const int64_t granules = ceil_div(cut.extent, granule);
  for_ranges(
      context, product(outer_, 0, outer_.size()) * granules, 1, cycles_,
      [&](int64_t first, int64_t last, int /*thread*/) {
        for_row_parts(first, last, granules, [&](int64_t matrix, int64_t begin, int64_t end) {
          const int64_t start = begin * granule;
          const int64_t count = std::min<int64_t>(end * granule, cut.extent) - start;
          kernel_({from + offset_at(matrix, outer_, outer_from_) + start * cut.from, rows_.from,
                   to + offset_at(matrix, outer_, outer_to_) + start * cut.to,
                   transposes_ ? columns_.to : rows_.to, by_columns ? int64_t{rows_.extent} : count,
                   by_columns ? count : int64_t{columns_.extent}});
        });
      });
}

}  // namespace fuselet::cpu
