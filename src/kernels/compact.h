// Products with weights that stay narrow in memory: 16-bit floats, or integers of 2, 4 or 8 bits in
// blocks that each have a scale. Like kernels.h, this must define no function.
#pragma once

#include "kernels/kernels.h"

namespace fuselet::kernels {

/// In vectors of output channels.
inline constexpr int compact_width = 2;
/// A block is padded to a whole number of units of this many weights.
inline constexpr Index unit_depth = 16;
/// The bytes that follow a staged group of inputs: its scale, and the negative of its sum.
inline constexpr Index group_trailer_bytes = 8;

/// How the panels of one matrix lie.
///
/// A panel of floats has `compact_width` vectors of 16-bit elements for each index of the depth.
///
/// A panel of integers is a sequence of blocks. Each has its scales, then its zero points if they
/// vary, and then `compact_width` vectors for each word. The integers are unsigned, and the first
/// of a word is in its lowest bits.
struct CompactLayout {
  /// 2, 4 or 8 for integers, and 16 for floats.
  int bits = 16;
  /// Of the scales, or of weights that are floats.
  FloatFormat format = FloatFormat::float32;
  FloatFormat zero_point_format = FloatFormat::float32;
  bool zero_points_vary = false;
  float zero_point = 0;
  Index depth = 0;
  Index blocks = 1;
  /// The weights in a block, without its padding.
  Index block = 0;
  /// Kernels take a block in groups, which are of one unit or two.
  Index groups = 0;
  Index group_units = 0;
  /// Within a block.
  Index zero_points_offset = 0;
  Index words_offset = 0;
  Index panel_bytes = 0;
};

/// Multiplies rows by consecutive panels.
struct CompactProduct {
  const CompactLayout* layout = nullptr;
  const Byte* panels = nullptr;
  Index channels = 0;
  /// Staged, unless the weights are floats.
  const Byte* input = nullptr;
  Index row_stride = 0;
  Index rows = 0;
  Byte* output = nullptr;
  Index output_stride = 0;
  Finish finish{};
};

}  // namespace fuselet::kernels
