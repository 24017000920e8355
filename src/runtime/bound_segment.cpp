#include "runtime/bound_segment.h"

namespace fuselet {

BoundSegment::BoundSegment(std::shared_ptr<const Segment> segment) : segment_(std::move(segment)) {
  for (const Segment::Result& result : segment_->results) {
    types_.push_back(result.type.seen());
    elements_.emplace_back(result.elements.size());
  }
  if (segment_->sources.empty()) return;
  own_plan_.emplace(segment_->plan);
  sizes_.reserve(segment_->sources.size());
}

BoundSegment::Fit BoundSegment::fits(std::span<const Slot> slots) {
  if (!segment_->reads(slots, asked_sizes_)) return Fit::no;
  if (asked_sizes_ == sizes_) return Fit::yes;
  return segment_->family->bind(asked_sizes_, asked_binding_) ? Fit::after_binding : Fit::no;
}

void BoundSegment::bind() {
  sizes_.clear();
  binding_ = asked_binding_;
  own_plan_->bind(binding_);
  for (size_t i = 0; const Segment::Result& result : segment_->results) {
    binding_(result.type.shape, types_[i].shape);
    // No element type is wider than int64, so each list converts where it lies.
    auto* const bytes = reinterpret_cast<std::byte*>(elements_[i++].data());
    for (size_t at = 0; at < result.elements.size(); ++at) {
      const int64_t element = binding_(result.elements[at]);
      write_elements(std::span(&element, 1), result.type.dtype,
                     bytes + at * size_of(result.type.dtype));
    }
  }
  sizes_ = asked_sizes_;
}

Slot BoundSegment::result(size_t index) const {
  const Segment::Result& result = segment_->results[index];
  const bool is_list = !result.elements.empty();
  return {.type = &types_[index],
          .data = is_list ? reinterpret_cast<const std::byte*>(elements_[index].data()) : nullptr,
          .constant = result.constant,
          .open_axes = result.open_axes,
          .holds_extents = is_list};
}

}  // namespace fuselet
