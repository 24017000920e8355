// The check of an input's scaling, as either format's metadata states it.
#pragma once

#include <fuselet/descriptions.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace fuselet {

/// Many inputs may share one list in a file, so this bounds the memory that their copies take.
inline constexpr int64_t max_scaled_channels = 64;

/// Empty unless both lists hold finite numbers, and no deviation is 0.
inline InputScaling usable_scaling(std::vector<float> mean, std::vector<float> deviation) {
  const auto is_usable = [](const std::vector<float>& values) {
    return !values.empty() && std::ssize(values) <= max_scaled_channels &&
           std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  };
  if (!is_usable(mean) || !is_usable(deviation) || std::ranges::count(deviation, 0.0F) > 0)
    return {};
  return {std::move(mean), std::move(deviation)};
}

}  // namespace fuselet
