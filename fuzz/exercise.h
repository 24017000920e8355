// Takes a file as far as it goes: described, loaded, planned and run.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>

namespace fuselet::fuzz {

inline constexpr auto hostile_integers = std::to_array<std::int64_t>({0,
                                                                      1,
                                                                      2,
                                                                      3,
                                                                      4,
                                                                      5,
                                                                      7,
                                                                      8,
                                                                      17,
                                                                      33,
                                                                      255,
                                                                      256,
                                                                      65'536,
                                                                      -1,
                                                                      -2,
                                                                      -3,
                                                                      -4,
                                                                      -129,
                                                                      INT32_MAX,
                                                                      INT32_MIN,
                                                                      std::int64_t{1} << 30,
                                                                      std::int64_t{1} << 32,
                                                                      std::int64_t{1} << 62,
                                                                      INT64_MAX,
                                                                      INT64_MIN});

inline constexpr auto hostile_floats = std::to_array<float>(
    {0, -0.0F, 1, -1, 0.5F, 2.5F, 1e-42F, 1e-20F, 1e9F, 3e38F, -3e38F,
     std::numeric_limits<float>::infinity(), -std::numeric_limits<float>::infinity(),
     std::numeric_limits<float>::quiet_NaN()});

/// Lets every exception pass but `Error`.
void exercise(std::span<const std::uint8_t> file);

}  // namespace fuselet::fuzz
