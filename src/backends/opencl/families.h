// How matrix products are tiled on each family of devices, as data, and the choice among tilings.
#pragma once

#include <span>

#include "backends/opencl/device/device.h"
#include "base/extent.h"

namespace fuselet::opencl {

/// `count` products of a `rows` by `depth` matrix and a `depth` by `columns` one.
struct ProductShape {
  Extent count = 1;
  Extent rows = 1;
  Extent depth = 1;
  Extent columns = 1;
  /// Loads for each element of the first operand, which a fused depthwise convolution raises.
  int64_t input_loads = 1;
  int64_t sum_bytes = 4;
  /// 4 where dot products take whole words of bytes.
  int64_t terms_in_a_word = 1;
  /// Not 0 if matrix units can take it: the terms in 16 bytes.
  int64_t terms_in_a_chunk = 0;

  [[nodiscard]] Extent words() const { return ceil_div(depth, terms_in_a_word); }
  [[nodiscard]] Extent chunks() const { return ceil_div(depth, terms_in_a_chunk); }
};

/// A work-group is `down` by `across` by `slices` work-items, or on matrix units as many warps.
/// Slices share out the sum.
struct Tiling {
  /// The outputs of one work-item, or the tiles of 16 by 8 of one warp. Columns come in fours.
  int rows = 1;
  int columns = 4;
  int down = 1;
  int across = 1;
  int slices = 1;
  /// How much of the sum each slice takes from local memory at a time, in 16 bytes. With 0,
  /// operands go straight to registers.
  int depth = 0;
  /// Only for matrix units: the steps that local memory holds.
  int stages = 0;

  [[nodiscard]] bool is_for_matrix_units() const { return stages > 0; }
  [[nodiscard]] int64_t group_size() const {
    return int64_t{down} * across * slices * (stages > 0 ? 32 : 1);
  }
  [[nodiscard]] int64_t height() const { return int64_t{rows} * down * (stages > 0 ? 16 : 1); }
  [[nodiscard]] int64_t width() const { return int64_t{columns} * across * (stages > 0 ? 8 : 1); }
  /// Of the whole group in one step: in words, or on matrix units in chunks of 16 bytes.
  [[nodiscard]] int64_t step() const {
    return int64_t{std::max(depth, 1)} * slices * (stages > 0 ? 1 : 4);
  }
  /// In fours of words: one stage of both operands, and all that the group needs.
  [[nodiscard]] int64_t stage_quads() const;
  [[nodiscard]] int64_t local_quads(const ProductShape& shape) const;
};

/// "8x8 in 16x16x1, depth 8".
std::string to_text(const Tiling& tiling);

struct Family {
  /// The usual work-group, and the largest that a reduction should have.
  int64_t group_size;
  int64_t largest_group;
  /// No device of the family has smaller sub-groups.
  int64_t least_sub_group;
  /// Work-items that keep one compute unit busy.
  int64_t items_per_unit;
  /// What a kernel's launch costs, in operations on elements.
  int64_t launch_cost;
  /// A depthwise convolution fuses with the pointwise one after it unless that repeats more of its
  /// multiply-adds than this, when it is computed again for each `fused_columns` outputs.
  int64_t most_repeated_work;
  int64_t fused_columns;
  /// The function for `a * b + c`, whichever is quicker.
  std::string_view multiply_add;
  std::span<const Tiling> tilings;
  /// For those of its devices that have matrix units.
  std::span<const Tiling> matrix_tilings{};
};

std::span<const Family> families();
const Family& family_of(const DeviceInfo& device);

/// Those of the family's that fit the limits, the most promising first. Never empty.
std::vector<Tiling> ranked_tilings(const Family& family, const DeviceLimits& limits,
                                   const ProductShape& shape);

}  // namespace fuselet::opencl
