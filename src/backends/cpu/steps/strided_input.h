// An operand that a step reads where it lies, in place of the copy that would arrange it.
#pragma once

#include "backends/cpu/matchers.h"

namespace fuselet::cpu {

/// The elements along its last axis are always dense.
class StridedInput {
 public:
  /// One that is left out.
  StridedInput() = default;
  /// Adds a port to `match`, and the nodes that only arrange `x` for this step. With
  /// `takes_halves`, that includes a cast from float16.
  StridedInput(const Request& request, Value x, Match& match, bool takes_halves = false);

  explicit operator bool() const { return size_ > 0; }
  [[nodiscard]] bool has_halves() const { return size_ == 2; }

  void bind(const Binding& binding) { bind_all(binding, offset_, strides_); }

  /// In bytes, and 0 along an axis of extent 1, which then broadcasts.
  [[nodiscard]] int64_t stride(size_t axis) const { return strides_[axis] * size_; }
  [[nodiscard]] const std::byte* at(const StepContext& context, int64_t i, int64_t j,
                                    int64_t k) const {
    return context.inputs[port_].data +
           (offset_ + i * strides_[0] + j * strides_[1] + k * strides_[2]) * size_;
  }

 private:
  size_t port_ = 0;
  /// Bytes in an element.
  int64_t size_ = 0;
  BoundExtent offset_;
  BoundExtents strides_;
};

/// Whether `x` is a cast from float16.
bool is_widened(Value x);

}  // namespace fuselet::cpu
