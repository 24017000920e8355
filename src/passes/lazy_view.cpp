#include "passes/lazy_view.h"

#include <algorithm>
#include <utility>

namespace fuselet {

LazyView::LazyView(Value base) : base_(base), axes_(base.rank()), order_(all_axes(base.rank())) {
  const Ints strides = dense_strides(base.shape());
  for (int axis = 0; axis < base.rank(); ++axis) {
    if (base.extent(axis) != 1) axes_[axis] = {{base.extent(axis), strides[axis]}};
  }
}

int64_t LazyView::extent_of(const Axis& axis) {
  int64_t extent = 1;
  for (const Loop& loop : axis) extent *= loop.extent;
  return extent;
}

LazyView::Axis LazyView::loops() const {
  Axis joined;
  for (const Axis& axis : axes_) {
    for (const Loop& loop : axis) {
      if (!joined.empty() && joined.back().stride == loop.extent * loop.stride) {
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
  return extent_of(all) == base_.size() && std::ranges::count(all, 0, &Loop::stride) == 0;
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
    for (const Loop& loop : axis) widest = std::max(widest, std::abs(loop.stride));
    if (widest == 0) widest = keys.empty() ? max_elements : keys.back();
    keys.push_back(widest);
  }
  order_ = all_axes(static_cast<int>(axes_.size()));
  std::ranges::sort(order_, {}, [&](int64_t axis) { return std::pair(-keys[axis], axis); });
}

std::optional<LazyView> LazyView::reshaped(const Shape& shape) const {
  Axis rest = loops();
  auto next = rest.begin();
  LazyView view = with_axes(std::vector<Axis>(shape.size()), {});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t left = shape[axis]; left > 1;) {
      const int64_t taken = std::min(left, next->extent);
      if (left % taken != 0 || next->extent % taken != 0) return {};
      left /= taken;
      next->extent /= taken;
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
  const int64_t inner = extent_of(axis) / axis[0].extent;
  if (inner > 1 && (slice.step != 1 || slice.start % inner != 0 || slice.count % inner != 0))
    return {};
  view.offset_ += slice.start / inner * axis[0].stride;
  axis[0] = {slice.count / inner, axis[0].stride * slice.step};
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
  const bool dense = element_count(copy.shape) == base_.size() &&
                     (copy.strides.empty() || copy.strides == Ints{1});
  const Value result = dense ? reshape(base_, copy.shape) : emit(std::move(copy), {base_});
  credited = user;
  return result;
}

}  // namespace fuselet
