// What the kernels on matrix units share. A warp of 32 work-items multiplies 16 rows by 8 columns,
// over two chunks of 16 bytes of the sum. Work-item i gets the sums of the rows i / 4 and i / 4 +
// 8, in the columns i % 4 * 2 and the next. The operands come from local memory.
#pragma once

#include "backends/opencl/code/writer.h"

namespace fuselet::opencl {

inline constexpr int64_t warp_items = 32;

/// Starts copying 16 bytes to `to`, in local memory. They are `padding` where the guard fails.
void copy_chunk(Writer& writer, const std::string& to, const Writer::Words& from,
                const Scalar& padding);

/// Brings eight floats there as halves, or sixteen bytes. They arrive with the next
/// `wait_for_copies` and barrier.
void stage_chunk(Writer& writer, const std::string& to, Value x, FunctionRef<Spot(int64_t)> element,
                 const Scalar& padding = "0u");

/// The row and the chunk, among 16 by 2, that a work-item gives to `load_tiles`.
struct TileCell {
  Index row;
  Index chunk;

  /// For the first operand, and for `load_turned_tiles`.
  static TileCell of_rows(Code& code, const Index& lane);
  /// For the second operand, of which this loads two tiles. A row here is a column of the product.
  static TileCell of_columns(Code& code, const Index& lane);
};

}  // namespace fuselet::opencl
