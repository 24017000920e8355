// The padding and strides of NNAPI's operations on images.
#pragma once

#include "nnapi/operation.h"
#include "nnapi/signature.h"
#include "ops/layers/window.h"

namespace fuselet::nnapi {

inline constexpr Parameter padding_scheme_input{"padding scheme", types::int32_scalar};
/// In the order left, right, top, bottom.
inline constexpr Parameter explicit_padding_inputs{"padding", types::int32_scalar, times(4)};
/// Along the width, and then along the height.
inline constexpr Parameter stride_inputs{"strides", types::int32_scalar, times(2)};

/// Reads the consecutive INT32 scalars from input `first` on: a padding scheme or explicit padding,
/// the strides, and then `more` that are the operation's own.
class WindowOperands {
 public:
  WindowOperands(const Operation& op, size_t first, size_t more)
      : op_(op), first_(first), is_explicit_(op.integers_from(first) > 3 + more) {}

  /// The position of an input, counted from the one after the strides.
  [[nodiscard]] size_t after(size_t count) const { return first_ + (is_explicit_ ? 6 : 3) + count; }

  /// Gives strides and padding to a window that has its sizes and dilations. `image` has channels
  /// last.
  [[nodiscard]] Window applied(Window window, const Shape& image) const {
    const int64_t scheme =
        is_explicit_ ? int64_t{ANEURALNETWORKS_PADDING_VALID} : op_[first_].integer();
    require(scheme == ANEURALNETWORKS_PADDING_SAME || scheme == ANEURALNETWORKS_PADDING_VALID,
            "there is no padding scheme {}", scheme);
    for (size_t axis = 0; axis < 2; ++axis) {
      WindowAxis& along = window[axis];
      along.stride = op_[after(0) - 1 - axis].integer();
      if (scheme == ANEURALNETWORKS_PADDING_SAME) along.pad_to_same(image[axis + 1]);
      if (!is_explicit_) continue;
      along.pad_before = op_[first_ + 2 - 2 * axis].integer();
      along.pad_after = op_[first_ + 3 - 2 * axis].integer();
    }
    return window;
  }

 private:
  const Operation& op_;
  size_t first_;
  bool is_explicit_;
};

}  // namespace fuselet::nnapi
