// Reading images at coordinates that are data.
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

/// (x, coordinates...): see `sample`.
struct Sample {
  static constexpr std::string_view name = "Sample";
  Interpolation interpolation = Interpolation::linear;
  Outside outside = Outside::zeros;

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

/// Samples [batch, spatial axes..., channels] at `coordinates`: a tensor for each spatial axis, in
/// cells. They broadcast to [batch, any axes...], and the result adds the channels to that. The
/// nearest cell is found by rounding half to even.
Value sample(Value x, const Values& coordinates, Interpolation interpolation, Outside outside);

}  // namespace fuselet
