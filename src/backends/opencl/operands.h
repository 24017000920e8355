// The operands of a convolution or matrix product, as its sums take them.
#pragma once

#include "backends/opencl/writer.h"
#include "ops/layers/window.h"

namespace fuselet::opencl {

/// The input pixel that one tap of an output pixel reads.
struct Source {
  Index pixel;
  Guard inside;
};
Source source_of(Code& code, const Window& window, Value x, Value y, const Index& pixel,
                 const Index& tap, const Guard& guard);

/// The type in which the node's sums run. Integers are unsigned, so that they wrap.
std::string_view sum_type(const Node& node);

/// An element of the input less its zero point, or 0 where the guard fails.
Scalar input_factor(Writer& writer, const Node& node, const Index& at, const Guard& guard);

/// The weights as `count` matrices of `depth` rows and `columns` columns. A column may be asked for
/// up to the next multiple of four.
class WeightMatrices {
 public:
  WeightMatrices(const Writer& writer, const Node& node, int64_t count);

  /// Less its zero point, or 0 where the guard fails.
  Scalar factor(Writer& writer, const Index& matrix, const Index& row, const Index& column,
                const Guard& guard) const;

 private:
  const Node& node_;
  int64_t columns_;
  int64_t depth_;
  /// Whether they are stored column by column.
  bool turned_;
  /// For constants: row by row, in the type `packed_type_`.
  std::optional<Table> packed_;
  DataType packed_type_;
};

/// A finished sum with its bias, in the result's type.
Scalar biased(Writer& writer, const Node& node, const Scalar& sum, const Index& channel,
              const Guard& guard);

}  // namespace fuselet::opencl
