// Reading images at coordinates that are data, written in gathers and element-wise arithmetic.
#pragma once

#include "ops/layers/resize.h"

namespace fuselet {

/// What lies beyond an image.
enum class Outside : uint8_t {
  zeros,
  border,
  mirror_at_edges,    ///< b a | a b c | c b
  mirror_at_centres,  ///< c b | a b c | b a
};

/// Samples [batch, spatial axes..., channels] at `coordinates`: a tensor for each spatial axis, in
/// cells. They broadcast to [batch, any axes...], and the result adds the channels to that. The
/// nearest cell is found by rounding half to even.
Value sample(Value x, const Values& coordinates, Interpolation interpolation, Outside outside);

}  // namespace fuselet
