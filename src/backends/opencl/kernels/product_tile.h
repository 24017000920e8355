// The part of a convolution or matrix product that one work-group computes, as a GEMM whose
// operands are gathered as they are needed.
#pragma once

#include "backends/opencl/code/weights.h"

namespace fuselet::opencl {

class ProductTile {
 public:
  /// It sets the kernel's number of groups.
  ProductTile(Writer& writer, const Tiling& tiling, WeightMatrices::Order order);

  /// The element of the input in a row of the matrix, and at a term of the sum.
  Spot input(const Spot& row, const Index& term);

  /// Stores the sums of neighbouring columns from `column` on, where those exist.
  void finish(const Index& row, const Index& column, std::span<const Scalar> sums);

  const ProductShape shape;
  const WeightMatrices weights;
  /// The tile's first row and column, and which of the weights' matrices it takes.
  Index top;
  Index left;
  Index weights_matrix;

 private:
  /// Which of an operand's own matrices this product takes.
  Index matrix_of(Value operand);

  Writer& writer_;
  /// Whether the sums are of the input's bytes as they are, with their zero point.
  bool sums_bytes_;
  Index matrix_;
  /// The first row that no earlier tile stores.
  Index own_top_;
};

}  // namespace fuselet::opencl
