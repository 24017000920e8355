// The one list of operator cases, which every backend and tier runs against the reference.
#pragma once

#include "support/running.h"

namespace fuselet::test {

inline const std::vector<DataType> floats{DataType::float32};
inline const std::vector<DataType> quantized{DataType::int8, DataType::uint8};
inline const std::vector<DataType> floats_and_quantized{DataType::float32, DataType::int8,
                                                        DataType::uint8};

struct Case {
  std::string name{};
  Builder::Recipe recipe{};
  /// The recipe is built with this many seeds for each type.
  int seeds = 8;
  std::vector<DataType> dtypes = floats_and_quantized;
  Agreement agreement = Agreement::overall;

  /// If not empty, the name of a kernel that some run of the case must use, on every tier.
  std::string kernel{};
  /// If not empty, it takes the place of `kernel` on a tier that multiplies four bytes at once.
  std::string kernel_with_dot_products{};
};

using Cases = std::vector<Case>;

inline Case through(const std::string& kernel, const std::string& name,
                    const Builder::Recipe& recipe, int seeds,
                    const std::vector<DataType>& dtypes = floats) {
  return {.name = name, .recipe = recipe, .seeds = seeds, .dtypes = dtypes, .kernel = kernel};
}

inline Value depthwise(Builder& b, Value x, const Window& window, int64_t multiplier = 1) {
  return b.convolve(x, x.extent(-1) * multiplier, {window, x.extent(-1)});
}

/// Large enough for the FFT, which `fast_math` allows.
Values conv_with_a_large_window(Builder& b);

Cases product_cases();
Cases fusion_cases();
Cases transformer_cases();
Cases signal_cases();
Cases reduction_cases();
Cases detection_cases();
Cases typed_cases();
Cases elementwise_cases();
Cases movement_cases();
Cases aliasing_cases();

}  // namespace fuselet::test
