#include "passes/lazy_view.h"

#include <algorithm>
#include <utility>

namespace fuselet {

LazyView::LazyView(Value base) : base_(base), axes_(base.rank()), order_(all_axes(base.rank())) {
  const Extents strides = dense_strides(base.shape());
  for (int axis = 0; axis < base.rank(); ++axis) {
    if (base.extent(axis) != 1) axes_[axis] = {{base.extent(axis), strides[axis]}};
  }
}

Extent LazyView::extent_of(const Axis& axis) {
  Extent extent = 1;
  for (const Loop& loop : axis) extent *= loop.extent;
  return extent;
}

LazyView::Axis LazyView::loops() const {
  Axis joined;
  for (const Axis& axis : axes_) {
    for (const Loop& loop : axis) {
      if (!joined.empty() && same(joined.back().stride, loop.extent * loop.stride)) {
        joined.back() = {joined.back().extent * loop.extent, loop.stride};
      } else {
        joined.push_back(loop);
      }
    }
  }
  return joined;
}

bool LazyView::is_rearrangement() const {
  const Axis all = loops();
  return same(extent_of(all), base_.size()) &&
         std::ranges::count(all, Extent(), &Loop::stride) == 0;
}

LazyView LazyView::over(Value base) const {
  LazyView view = *this;
  view.base_ = base;
  return view;
}

LazyView LazyView::with_axes(std::vector<Axis> axes, Ints order) const {
  LazyView view;
  view.origin = origin;
  view.base_ = base_;
  view.offset_ = offset_;
  view.axes_ = std::move(axes);
  view.order_ = std::move(order);
  return view;
}

LazyView LazyView::transposed(const Ints& order) const {
  return with_axes(permuted(axes_, order), permuted(inverse(order), order_));
}

void LazyView::order_by_strides() {
  // An axis that does not move through memory stays behind the one before it.
  Ints keys;
  for (const Axis& axis : axes_) {
    int64_t widest = 0;
    for (const Loop& loop : axis) widest = std::max(widest, std::abs(loop.stride.typical()));
    if (widest == 0) widest = keys.empty() ? max_elements : keys.back();
    keys.push_back(widest);
  }
  order_ = all_axes(static_cast<int>(axes_.size()));
  std::ranges::sort(order_, {}, [&](int64_t axis) { return std::pair(-keys[axis], axis); });
}

std::optional<LazyView> LazyView::reshaped(const Extents& shape) const {
  Axis rest = loops();
  auto next = rest.begin();
  LazyView view = with_axes(std::vector<Axis>(shape.size()), {});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (Extent left = shape[axis]; left > 1;) {
      if (next == rest.end()) return {};
      // The axis is a part of this loop, or else takes all of it.
      const std::optional<Extent> others = divide_exactly(next->extent, left);
      const Extent taken = others ? left : next->extent;
      const std::optional<Extent> more = divide_exactly(left, taken);
      if (!more) return {};
      left = *more;
      next->extent = others.value_or(1);
      view.axes_[axis].push_back({taken, next->stride * next->extent});
      if (next->extent == 1) ++next;
    }
  }
  view.order_by_strides();
  return view;
}

std::optional<LazyView> LazyView::sliced(const Slice& slice) const {
  LazyView view = *this;
  Axis& axis = view.axes_[slice.axis];
  if (axis.empty()) axis = {{1, 0}};
  // Of several loops, only the outermost can be cut.
  const Extent inner = extent_of({axis.begin() + 1, axis.end()});
  const std::optional<Extent> start = divide_exactly(slice.start, inner);
  const std::optional<Extent> count = divide_exactly(slice.count, inner);
  if (!start || !count || (inner > 1 && slice.step != 1)) return {};
  view.offset_ += *start * axis[0].stride;
  axis[0] = {*count, axis[0].stride * slice.step};
  if (axis[0].extent == 1) axis.erase(axis.begin());
  return view;
}

Value LazyView::materialize() const {
  StridedCopy copy{.offset = offset_};
  for (const Axis& axis : axes_) copy.shape.push_back(extent_of(axis));
  for (const Loop& loop : loops()) {
    copy.extents.push_back(loop.extent);
    copy.strides.push_back(loop.stride);
  }
  Origin& credited = base_.graph().origin;
  const Origin user = std::exchange(credited, origin.empty() ? credited : origin);
  const bool dense = same(element_count(copy.shape), base_.size()) &&
                     (copy.strides.empty() || same(copy.strides, {1}));
  const Value result = dense ? reshape(base_, copy.shape) : emit(std::move(copy), {base_});
  credited = user;
  return result;
}

}  // namespace fuselet
