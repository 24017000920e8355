// The part of a layer's output that one task computes.
#pragma once

#include <utility>

#include "backends/backend.h"
#include "backends/cpu/layers/upcoming.h"

namespace fuselet::cpu {

/// Pixels in memory. Only those that the work needs have to exist.
struct Image {
  std::byte* data = nullptr;
  /// Bytes from one pixel to the next.
  int64_t stride = 0;
  /// The pixel at `data`.
  int64_t first = 0;

  [[nodiscard]] std::byte* at(int64_t pixel) const { return data + (pixel - first) * stride; }
  /// Each pixel without its first bytes.
  [[nodiscard]] Image from_byte(int64_t byte) const { return {data + byte, stride, first}; }
};

struct Work {
  /// Output pixels, counted through the whole batch.
  int64_t first = 0;
  int64_t last = 0;
  /// Of the parts into which the layer divides its output channels.
  int64_t first_part = 0;
  int64_t last_part = 0;
  Image input{};
  Image output{};
  /// The step's inputs.
  std::span<const Operand> operands{};
  std::byte* scratch = nullptr;
  /// Whether the input is too large to be in this core's cache.
  bool input_is_far = false;
  std::span<Upcoming> upcoming{};
  const std::byte* shared_scratch = nullptr;
  bool is_odd_turn = false;
};

/// A stride for so many bytes, whose extra line keeps the rows out of each other's cache sets.
inline int64_t odd_lines(int64_t bytes) {
  return round_up(bytes, 2 * buffer_alignment) + buffer_alignment;
}

/// Hands out aligned regions of a layer's scratch.
struct ScratchLayout {
  int64_t add(int64_t bytes) {
    return std::exchange(size, checked_add(size, round_up(bytes, buffer_alignment)));
  }

  int64_t size = 0;
  /// What all threads read, apart from that.
  int64_t shared = 0;
};

}  // namespace fuselet::cpu
