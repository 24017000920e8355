// How matrix products are tiled on each family of devices, as data, and the choice among tilings.
#pragma once

#include <span>
#include <string>

#include "backends/opencl/device.h"

namespace fuselet::opencl {

/// A work-group is `down` by `across` by `slices` work-items. Slices share out the sum.
struct Tiling {
  /// The outputs of one work-item. Columns come in fours.
  int rows = 1;
  int columns = 4;
  int down = 1;
  int across = 1;
  int slices = 1;
  /// How much of the sum each slice takes from local memory at a time, in fours. With 0, operands
  /// go straight to registers.
  int depth = 0;

  [[nodiscard]] int64_t group_size() const { return int64_t{down} * across * slices; }
  [[nodiscard]] int64_t height() const { return int64_t{rows} * down; }
  [[nodiscard]] int64_t width() const { return int64_t{columns} * across; }
  /// Of the whole group in one step.
  [[nodiscard]] int64_t step() const { return int64_t{std::max(depth, 1)} * slices * 4; }
  /// In fours of elements: one stage of both operands, and all that the group needs.
  [[nodiscard]] int64_t stage_quads() const;
  [[nodiscard]] int64_t local_quads(int64_t sum_length) const;
};

/// "8x8 in 16x16x1, depth 8".
std::string to_text(const Tiling& tiling);

struct Family {
  /// The usual work-group, and the largest that a reduction should have.
  int64_t group_size;
  int64_t largest_group;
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
};

std::span<const Family> families();
const Family& family_of(const DeviceInfo& device);

/// `count` products of a `rows` by `depth` matrix and a `depth` by `columns` one.
struct ProductShape {
  int64_t count = 1;
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  /// Loads for each element of the first operand, which a fused depthwise convolution raises.
  int64_t input_loads = 1;
  int64_t sum_bytes = 4;
};

/// Those of the family's that fit the limits, the most promising first. Never empty.
std::vector<Tiling> ranked_tilings(const Family& family, const DeviceLimits& limits,
                                   const ProductShape& shape);

}  // namespace fuselet::opencl
