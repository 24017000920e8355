// The second operand of a product, packed as a kernel takes it.
#pragma once

#include "backends/opencl/code/writer.h"

namespace fuselet::opencl {

/// Whether the product is of 8-bit integers, with constant weights that fit a signed byte once
/// their zero point is taken off. Its kernel can then multiply whole words.
bool multiplies_bytes(const Node& node, const Target& target);

/// The weights of a `Conv`, a `MatMul` or a `BlockMatMul`, as `count` matrices of `depth` rows and
/// `columns` columns. A column may be asked for up to the next multiple of four.
class WeightMatrices {
 public:
  /// How constant weights lie.
  enum class Order : uint8_t {
    rows,
    /// Row by row of words, each with four bytes of one column. Only if it `multiplies_bytes`.
    words,
    /// Column by column, as halves or bytes, with each column filled up to whole 16 bytes.
    columns,
  };

  WeightMatrices(const Writer& writer, const Node& node, Extent count, Order order = Order::rows);

  /// Less its zero point, or 0 where the guard fails.
  Scalar factor(Writer& writer, const Index& matrix, const Index& row, const Index& column,
                const Guard& guard) const;
  /// In the order of words.
  Scalar word(Writer& writer, const Index& matrix, const Index& row, const Index& column,
              const Guard& guard) const;
  /// In the order of columns: 16 bytes of one, unless the weights are not packed.
  std::optional<Writer::Words> chunk(Writer& writer, const Index& matrix, const Index& column,
                                     const Index& number, const Guard& guard) const;
  /// Where an element of the weights' own tensor lies.
  [[nodiscard]] Index place_of(const Index& matrix, const Index& row, const Index& column) const;

  /// From a sum of products of bytes, takes what the input's zero point has added to it.
  Scalar without_zero_point(Writer& writer, const Scalar& sum, const Index& matrix,
                            const Index& column, const Guard& guard) const;

 private:
  void pack(const Target& target, int64_t count, Order order);
  void pack_blocks();
  Scalar block_factor(Writer& writer, const Index& row, const Index& column,
                      const Guard& guard) const;

  const Node& node_;
  Extent columns_;
  Extent depth_;
  /// Whether the tensor has them column by column.
  bool is_turned_;
  /// For constants.
  std::optional<Table> packed_;
  DataType packed_type_;
  /// The elements of a column that lie together there.
  int64_t group_ = 1;
  /// For bytes: the sum of each column. For blocks: their scales and zero points, row by row.
  std::vector<Table> extras_;
};

}  // namespace fuselet::opencl
