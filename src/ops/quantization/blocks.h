// Weights that are quantised in blocks, each with its own scale and zero point.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace fuselet {

/// (8-bit integers, scales, zero points) -> float32 (integer - zero point) * scale. The last two
/// have an element for each block, or one for all. The zero points may be left out.
struct DequantizeBlocks {
  static constexpr std::string_view name = "DequantizeBlocks";
  /// A block's extent along each axis. The last block along an axis may be cut short.
  Shape block{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;

  /// The number of blocks along each axis.
  [[nodiscard]] Shape grid(const Shape& shape) const;
};

/// Describes a matrix whose rows are quantised in blocks. Its three operands are the integers
/// [rows, depth or more], the float32 scales [rows, blocks], and the float32 zero points, which are
/// like the scales or one for all.
struct BlockRows {
  int64_t depth = 0;
  int64_t block = 0;
  /// All integers fit so many: 2, 4 or 8.
  int bits = 8;
};

/// Whether a backend may multiply a product's floats as int8.
enum class Rounding : uint8_t {
  never,
  allowed,   ///< With a scale for each few elements.
  needless,  ///< They are whole numbers that int8 holds.
};

/// (x, the three operands of `weights`, bias): x [..., depth] times the transposed weights, plus a
/// bias that may be left out.
struct BlockMatMul {
  static constexpr std::string_view name = "BlockMatMul";
  BlockRows weights{};
  Rounding rounding = Rounding::never;

  [[nodiscard]] Types infer(const Values& inputs) const;
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

/// (indices, the three operands of `table`): those rows, as float32. Negative indices count from
/// the end.
struct BlockGather {
  static constexpr std::string_view name = "BlockGather";
  BlockRows table{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

struct BlockMatrix {
  BlockRows rows;
  Value integers;
  Value scales;
  Value zero_points;

  /// Looks behind a constant of float32 that is dequantised when it is read. The matrix must be
  /// quantised along its rows or, with `along_columns`, its columns, which then become the rows.
  static std::optional<BlockMatrix> behind(Value constant, bool along_columns = false);

  /// The rows of all these constants in turn, if each is behind such a matrix and their blocks
  /// agree.
  static std::optional<BlockMatrix> behind_all(const Values& constants);

  [[nodiscard]] Value real() const;
  [[nodiscard]] Value multiply(Value x, Value bias, Rounding rounding) const {
    return emit(BlockMatMul{rows, rounding}, {x, integers, scales, zero_points, bias});
  }
  [[nodiscard]] Value gather(Value indices) const {
    return emit(BlockGather{rows}, {indices, integers, scales, zero_points});
  }
};

}  // namespace fuselet
